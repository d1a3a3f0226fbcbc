import { hasToken, setToken } from './data/api.ts';
import { onSubmit } from './parts/form.ts';

export function SignIn() {
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={onSubmit(({ token, keep }) => setToken(token?.trim(), keep !== undefined))}>
        <h1 class="brand">Unwind</h1>
        <p>This server needs a token. With its read-only token you can look, but not repair.</p>
        <label class="field">
          Token
          <input
            name="token"
            type="password"
            required
            pattern="\s*[!-~][ -~]*\s*"
            title="A token is made of ASCII signs"
            autocomplete="current-password"
            ref={(input) => void (input?.value === '' && input.focus())}
          />
        </label>
        {hasToken() && (
          <p class="banner bad" role="alert">
            The server refused that token.
          </p>
        )}
        <label class="check">
          <input name="keep" type="checkbox" /> Keep it in this browser, for other tabs and later visits
        </label>
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}
