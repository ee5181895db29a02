// Keeps what is being read where it is on the screen, when something above it grows or shrinks.

const isOnScreen = (element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
};

/** The selection, the field in use, and then whatever is at the top of the screen, the innermost first. */
function anchors() {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.anchorNode?.parentElement;
  const field = document.activeElement?.matches("main :is(input, textarea)") && document.activeElement;
  const main = document.querySelector("main");
  return [selected, field, ...(scrollY > 0 && main ? firstOnScreen(main) : [])].filter(
    (each) => each && isOnScreen(each),
  );
}

function firstOnScreen(parent) {
  const child = [...parent.children].find((each) => !each.matches("svg, .sticky") && isOnScreen(each));
  return child ? [...firstOnScreen(child), child] : [];
}

export function keepingPlace(change) {
  const before = anchors().map((element) => [element, element.getBoundingClientRect().top]);
  change();
  const [element, top] = before.find(([each]) => each.isConnected) ?? [];
  const moved = element ? element.getBoundingClientRect().top - top : 0;
  if (Math.abs(moved) >= 1) scrollBy(0, moved);
}
