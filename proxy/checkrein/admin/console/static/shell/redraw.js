// Lets any part ask for the page to be drawn again, or loaded again, without importing main.js.

const handlers = {};

export const onRedraw = (handler) => Object.assign(handlers, { redraw: handler });
export const onReload = (handler) => Object.assign(handlers, { reload: handler });

export const redraw = () => handlers.redraw();
export const reload = () => handlers.reload();
