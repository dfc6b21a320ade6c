const byId = (id) => document.getElementById(id);
const map = byId("map");
const view = map.viewBox.baseVal;
const whole = [view.x, view.y, view.width, view.height];
const marks = [...map.querySelectorAll("circle")];
const cards = [...document.querySelectorAll("article")];
const radii = marks.map((mark) => mark.r.baseVal.value);
const SMALLEST_MARK_PX = 3;

function look(x, y, width, height) {
  const zoomed = width !== view.width;
  Object.assign(view, { x, y, width, height });
  if (zoomed) rescale();
}

// Marks stay visible, and labels keep their size, however far out the map is.
function rescale() {
  const unit = 1 / map.getScreenCTM().a;
  map.style.setProperty("--unit", unit);
  marks.forEach((mark, index) => mark.setAttribute("r", Math.max(radii[index], SMALLEST_MARK_PX * unit)));
  if (byId("scale")) {
    const power = 10 ** Math.floor(Math.log10(160 * unit));
    const metres = power * [5, 2, 1].find((step) => step * power <= 160 * unit);
    byId("scale").textContent = `${metres.toLocaleString("en")} m`;
    byId("scale").style.width = `${metres / unit}px`;
  }
}

function zoom(factor, at = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) {
  look(at.x - (at.x - view.x) * factor, at.y - (at.y - view.y) * factor, view.width * factor, view.height * factor);
}

function choose(index) {
  document.querySelectorAll(".chosen").forEach((element) => element.classList.remove("chosen"));
  marks[index].classList.add("chosen");
  cards[index].classList.add("chosen");
  cards[index].scrollIntoView({ block: "nearest" });
}

function goTo(index) {
  const side = 40 * radii[index];
  look(marks[index].cx.baseVal.value - side / 2, marks[index].cy.baseVal.value - side / 2, side, side);
  choose(index);
}

function filter() {
  const kinds = new Set([...document.querySelectorAll("#filters :checked")].map((box) => box.value));
  const least = byId("least").valueAsNumber;
  let shown = 0;
  cards.forEach((card, index) => {
    const hidden = !kinds.has(card.dataset.kind) || Number(card.dataset.score) < least;
    card.classList.toggle("hidden", hidden);
    marks[index].classList.toggle("hidden", hidden);
    shown += !hidden;
  });
  byId("shown").value = `${least.toFixed(2)}: ${shown} shown`;
}

let grabbed = null;
const under = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
map.addEventListener("pointerdown", (event) => (grabbed = under(event)));
addEventListener("pointerup", () => (grabbed = null));
addEventListener("pointermove", (event) => {
  if (!grabbed) return;
  const now = under(event);
  look(view.x + grabbed.x - now.x, view.y + grabbed.y - now.y, view.width, view.height);
});
map.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, under(event));
});
byId("closer").onclick = () => zoom(0.5);
byId("further").onclick = () => zoom(2);
byId("whole").onclick = () => look(...whole);
byId("filters").oninput = filter;
marks.forEach((mark, index) => (mark.onclick = () => choose(index)));
cards.forEach((card, index) => {
  card.onclick = () => goTo(index);
  card.onkeydown = (event) => event.key === "Enter" && goTo(index);
});
addEventListener("resize", rescale);
rescale();
filter();
