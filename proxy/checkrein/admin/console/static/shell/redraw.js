// Lets any part ask for the page to be drawn again, or loaded again, without importing main.js.

const handlers = {};
let askedFor = 0;

export const onRedraw = (handler) => Object.assign(handlers, { redraw: handler });
export const onReload = (handler) => Object.assign(handlers, { reload: handler });

export function redraw() {
  askedFor++;
  handlers.redraw();
}

export const redrawsAskedFor = () => askedFor;
export const reload = () => handlers.reload();
