const inWorkflow = (body) =>
  `export const one = workflow(async (run: Run<typeof Steps>, order: Order) => {${body}\n});`;
const inSteps = (body) => `import { Failure } from 'unwind';\nexport async function step(order) {${body}\n}`;

/** By rule: modules that have a finding on each line that is marked, and on no other. */
export const CODE_CASES = {
  nondeterminism: `const home = process.env.HOME;\n${inWorkflow(`
    const [at, day, share, id] = [Date.now(), new Date(), Math.random(), crypto.randomUUID()];
    const reference = nanoid(); // here
    await fetch(order.url); // here
    await new Promise((done) => setTimeout(done, 5)); // here
    const { HOME } = process.env; // here
    await run.steps.fetch(new Date(run.now()));`)}`,
  'receive-in-race': inWorkflow(`
    await Promise.race([run.receive('paid'), run.sleep('1d')]); // here
    await Promise.any([run.receive('paid').then(() => true), run.sleep('1d')]); // here
    await Promise.all([run.receive('a', options), run.receive('a', options)]);
    await Promise.race([run.steps.receive(order), startedBefore]);
    await run.race((run) => run.receive('paid'), (run) => run.sleep('1d'));`),
  'wait-without-deadline': inWorkflow(`
    await run.receive<string>('a'); // here
    await run.until(() => order.isPaid, { where }); // here
    await run.receive('b', { timeout: '3d' });
    await run.receive('c', options);
    await run.scope((run) => run.receive('d'), { timeout: '1h' });
    await run.race((run) => run.receive('e'), (run) => run.sleep('1d'));
    await steps.receive(order);`),
  'effect-without-undo': inWorkflow(`
    await run.steps.a(order); // here
    await run.steps.b(order, { undo: 'back' });
    await run.steps.c(order, { ...options });
    await run.steps.mail(order, { undo: false });
    await run.steps.look(order);
    if (order.isSmall) {
      await run.steps.d(order);
      return;
    }
    await run.steps.e(order, { commit: true });
    await run.steps.f(order);
    await run.steps.g(order);
  });
  export const two = workflow(async ({ steps }, order) => {
    await steps.a(order); // here
    try { await steps.b(order, { undo: 'back' }); } catch (cause) { throw new Failure({ cause }); }
  });
  export const three = workflow(async ({ steps }, order) => {
    await steps.a(order);
    try { await steps.b(order, { undo: 'back' }); } catch (cause) { log(cause); }`),
  'end-with-undos': inWorkflow(`
    await run.scope((run) => run.steps.pay(order, { undo: 'back' }), { final: true });
    await steps.mail(order, { undo: false });
    try { await steps.look(order); } catch { return 'nothing is held yet'; }
    await steps.a(order, { undo: 'back' });
    try { await steps.b(order, { undo: 'back' }); } catch (error) {
      if (!Failure.find(error, 'Declined')) throw error;
      return 'declined'; // here
    }
    await run.scope(async (run) => { try { await run.steps.look(order); } catch { return; } await run.sleep(1); });
    await steps.c(order, { commit: true });
    try { await steps.d(order); } catch { return 'shipped'; }
    return 'shipped and told';`),
  'effect-repeated': inWorkflow(`
    try { await steps.a(order); } catch { await steps.a(order); } // here
    await steps.b(order).catch(() => steps.b(order)); // here
    for (;;) try { await steps.c(order); break; } catch { await run.sleep('1s'); } // here
    for (const item of order.items) try { await steps.d(item); } catch (error) { run.log.warn('no d', error); }
    try { await steps.look(order); } catch { await steps.look(order); }
    try { await steps.e(order); } catch (error) {
      if (error.type !== 'Declined') throw error;
      await steps.e(order.otherCard);
    }
    const f = () => steps.f(order, { idempotency: { key: order.id } });
    try { await f(); } catch { await f(); }`),
  'recurring-undo': inWorkflow(`
    for (const item of order.items) await steps.a(item, { undo: 'back' });
    for (;;) {
      await run.sleep('30d');
      await steps.b(order, { undo: 'back' }); // here
      await run.scope((run) => run.steps.c(order, { undo: 'back' }), { final: true });
    }`),
  'unbounded-retry': inWorkflow(`
    await steps.a(order, { retry: { delay: '5s' } }); // here
    await steps.b(order, { retry: { delay: '5s' }, timeout: { after: '1h' } });
    await steps.c(order, { retry: { limit: { attempt: { count: 3 } } } });
    await steps.asked(order, { reconcile: 'find' }); // here
    await steps.asked(order, { reconcile: 'find', timeout: { after: '1h' } });
    await steps.d(order, { retry: briefly });`),
  'bounded-undo-retry': inWorkflow(`
    await steps.a(order, { undo: { step: 'back', retry: { limit: { attempt: { count: 3 } } } } }); // here
    await steps.b(order, { undo: { step: 'back', timeout: { attempt: '5s' } }, timeout: { after: '1h' } });`),
  'reconcile-without-settle': inWorkflow(`
    await steps.a(order, { reconcile: 'find' }); // here
    await steps.b(order, { reconcile: { step: 'find' } }); // here
    await steps.c(order, { reconcile: { step: 'find', settle: 0 } });
    await steps.d(order, { reconcile: 'find', undo: { step: 'back', after: 'attempt', settle: '1m' } });
    await steps.e(order, { reconcile: patiently });`),
  'undo-after-success': inWorkflow(`
    await steps.asked(order, { undo: 'back', reconcile: 'find' });
    await steps.a(order, { undo: 'back' }); // here
    await steps.b(order, { undo: { step: 'back', after: 'attempt' } });`),
  'swallowed-error': inWorkflow(`
    try { await steps.a(order); } catch {} // here
    await steps.b(order).catch(() => {}); // here
    try { await steps.c(order); } catch (error) { run.log.warn('no c', error); }`),
  'error-matched-by-text': inWorkflow(`
    try { await steps.a(order); } catch (error) {
      if (error.message.includes('declined')) return; // here
      if (/stock/.test((error as Failure).detail)) return; // here
      if (order.title === 'Dr' || error.type === 'Declined') run.log.warn(error.message);
    }`),
  'untyped-error': inWorkflow(`
    if (!order.id) throw new Error('no id'); // here
    run.onUpdate('add', add, { validate(item) { if (!item) throw new Error('no item'); } });
    throw new Failure({ type: 'No', status: 422 });`),
  'wrapped-failure': inSteps(`
    try { await pay(order); } catch (cause) {
      if (order.a) throw new Error('payment failed', { cause }); // here
      throw new Failure({ type: 'Unpaid', cause });
    }
    throw new Error('unrelated');`),
  'lost-cause': inSteps(`
    try { await pay(order); } catch (cause) {
      if (order.a) throw new Failure({ type: 'Unpaid' }); // here
      throw new Failure({ type: 'Unpaid', cause });
    }`),
  'data-in-error-type': inSteps(`
    new Failure({ type: \`Declined-\${order.card}\` }); // here
    new Failure({ type: 'Declined-' + order.card + '!' }); // here
    new Failure({ type: \`\${ERRORS}/declined\`, detail: \`for \${order.card}\` });`),
  'bad-ignore': inSteps(`
    await pay(order); // lint-ignore lost-cause -- // here`),
  'retry-of-permanent': inSteps(`
    new Failure({ type: 'Declined', status: 402 }); // here
    new Failure({ type: 'Declined', status: 402, retryable: false });
    new Failure({ type: 'NotYet', status: 404, benign: true });
    new Failure({ type: 'Throttled', status: 429 });`),
};
