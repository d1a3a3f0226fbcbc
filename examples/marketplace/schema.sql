-- The application's own tables. Unwind creates its tables in the schema `unwind` of the same database.
CREATE TABLE sellers (id text PRIMARY KEY, balance integer NOT NULL DEFAULT 0);
CREATE TABLE products (sku text PRIMARY KEY, seller text NOT NULL REFERENCES sellers, cents integer NOT NULL, stock integer NOT NULL);
CREATE TABLE members (customer text PRIMARY KEY, renews boolean NOT NULL DEFAULT true, paid_until timestamptz);
CREATE TABLE orders (
  id text PRIMARY KEY,
  customer text NOT NULL,
  seller text NOT NULL REFERENCES sellers,
  sku text NOT NULL REFERENCES products,
  cents integer NOT NULL,
  status text NOT NULL DEFAULT 'unpaid'
);

INSERT INTO sellers (id) VALUES ('pottery'), ('bindery');
INSERT INTO products VALUES ('teapot', 'pottery', 3900, 100), ('atlas', 'bindery', 12000, 1), ('sticker', 'bindery', 20, 100);
