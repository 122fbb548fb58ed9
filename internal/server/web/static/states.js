// The provision states, by the stage of the life cycle that each belongs to.
// A stage has a state of rest, or the states of one kind of work. Its place is
// a column and a row of the diagram.

export const stages = {
  enroll: { place: [0, 1], rest: 'enroll' },
  verify: { place: [1, 1], running: 'verifying' },
  manageable: { place: [2, 1], rest: 'manageable' },
  inspect: { place: [2, 2], running: 'inspecting', waiting: 'inspect wait', failed: 'inspect failed' },
  clean: { place: [3, 1], running: 'cleaning', waiting: 'clean wait', held: 'clean hold', failed: 'clean failed' },
  available: { place: [4, 1], rest: 'available' },
  adopt: { place: [4, 0], running: 'adopting', failed: 'adopt failed' },
  deploy: { place: [5, 1], running: 'deploying', waiting: 'wait call-back', held: 'deploy hold', failed: 'deploy failed' },
  active: { place: [6, 1], rest: 'active' },
  undeploy: { place: [5, 2], running: 'deleting', failed: 'error' },
  service: { place: [7, 2], running: 'servicing', waiting: 'service wait', held: 'service hold', failed: 'service failed' },
  rescuing: { place: [7, 1], running: 'rescuing', waiting: 'rescue wait', failed: 'rescue failed' },
  rescue: { place: [8, 1], rest: 'rescue' },
  unrescue: { place: [7, 0], running: 'unrescuing', failed: 'unrescue failed' },
};

const modes = ['rest', 'running', 'waiting', 'held', 'failed'];

export const statesOf = (stage) => modes.flatMap((mode) => stages[stage][mode] ?? []);

const known = new Map(Object.keys(stages).flatMap((stage) => modes.flatMap((mode) => {
  const state = stages[stage][mode];
  return state ? [[state, { stage, mode }]] : [];
})));

export const states = [...known.keys()];

export const classify = (state) => known.get(state) ?? { mode: 'rest' };

export const passing = (state) => ['running', 'waiting', 'held'].includes(classify(state).mode);

// tone is the class that colours a state.
export const tone = (state) => ({ available: 'good', active: 'used', rescue: 'warn' })[state]
  ?? { rest: 'plain', running: 'busy', waiting: 'busy', held: 'warn', failed: 'bad' }[classify(state).mode];
