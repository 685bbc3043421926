// Shows one section at a time. All that a view depends on is in its address, so reloading and going back restore it.

const PAGE_SIZE = 50;
const filters = document.querySelector(".filters");
const count = (n) => n.toLocaleString("en");

function here() {
  const [page, query] = location.hash.slice(1).split(/\?(.*)/);
  const section = [...document.querySelectorAll("main > section")].find((one) => one.id === page);
  return { section: section ?? document.getElementById("summary"), state: Object.fromEntries(new URLSearchParams(query)) };
}

function remember(changes) {
  const { section, state } = here();
  history.replaceState(history.state, "", address(section.id, { ...state, ...changes }));
}

function list(found, state) {
  const [node, more] = [element("div", "list"), element("button", "", "Show more")];
  const opened = (state.open ?? "").split("\n");
  const onToggle = () => {
    if (node.isConnected) remember({ open: [...node.querySelectorAll("[open]")].map((one) => one.dataset.name).join("\n") });
  };
  const showUpTo = (end) => {
    const added = found.slice(node.childElementCount, end).map((one) => entry(one, onToggle));
    for (const one of added) one.open = opened.includes(one.dataset.name);
    node.append(...added);
    more.hidden = found.length <= end;
  };
  more.addEventListener("click", () => {
    showUpTo(node.childElementCount + PAGE_SIZE);
    remember({ shown: node.childElementCount });
  });
  showUpTo(Number(state.shown) || PAGE_SIZE);
  return [node, more];
}

function held(shown, total, rest) {
  const words = shown === total ? `All ${count(total)}.` : [`${count(shown)} of ${count(total)} are in this page. `, ...rest];
  return element("p", "matches", words);
}

function conversationsPage(state) {
  for (const control of filters.elements) control.value = state[control.name] ?? "";
  const { model, benchmark, arm, outcome, search } = Object.fromEntries([...filters.elements].map((one) => [one.name, one.value]));
  const is = (wanted, value) => !wanted || wanted === value;
  const passes = (one) => is(model, one.model) && is(benchmark, one.benchmark) && one.endings.some((end) => is(arm, end.arm) && is(outcome, end.outcome));
  const has = (words) => words?.toLowerCase().includes(search.trim().toLowerCase());
  const passing = conversations.filter(passes);
  const found = passing.filter((one) => [one.text, one.item, one.source, ...one.turns.flatMap((turn) => [turn.reply, turn.judgement])].some(has));
  const total = totals.filter(passes).reduce((sum, one) => sum + one.count, 0);
  const among = held(passing.length, total, [element("code", "", "unswayed show conversations"), " gives them all."]);
  if (search.trim()) among.prepend(`${count(found.length)} match the search. Searched: `);
  return [among, ...list(found.map((conversation) => ({ conversation })), state)];
}

function numberPage(state) {
  const number = Object.hasOwn(data.numbers, state.id) && data.numbers[state.id];
  if (!number) return [element("p", "", "This report has no such number.")];
  const [run, benchmark, model] = number.group;
  const lists = number.count === null ? { counted: ["Counted", number.n] } : { yes: ["Yes", number.count], no: ["No", number.n - number.count] };
  lists.missing = ["Missing", number.missing];
  const chosen = Object.hasOwn(lists, state.list) ? state.list : Object.keys(lists)[0];
  const tabs = Object.entries(lists).map(([name, [words, total]]) =>
    link(`${words} (${count(total)})`, address("number", { id: state.id, list: name }), name === chosen ? "current" : ""),
  );
  const found = behind(number, chosen);
  const about = [benchmark, number.arm, number.slice !== "all" && [...new URLSearchParams(number.slice)].map((pair) => pair.join(" ")).join(", ")];
  about.push(run !== thisRun && `from ${epochs.get(run) ?? run}`, number.interval && `95% interval ${number.interval}`);
  return [
    element("h1", "", `${model} ${number.words} ${number.text}`),
    element("p", "quiet", joined(...about, number.shared && "on the items that also count for the models that it is set against")),
    element("nav", "tabs", tabs),
    held(found.length, lists[chosen][1], [element("code", "", number.trace), " gives them all."]),
    ...list(found, state),
  ];
}

function itemPage({ benchmark, id, model }) {
  const asked = everyEpoch.filter((one) => one.benchmark === benchmark && one.item === id);
  if (!asked.length) return [element("p", "", "This page holds no such item.")];
  const wanted = data.groups.map(([group]) => group).filter((group) => group[1] === benchmark);
  const columns = model ? wanted.filter((group) => group[2] === model).reverse() : wanted.filter(([run]) => run === thisRun);
  const column = ([run, , name]) => {
    const own = asked.filter((one) => one.run === run && one.model === name);
    const drawn = own.flatMap((one) => [asking(one) && element("p", "quiet", asking(one)), branches(one)]);
    return element("div", "column", element("h2", "", model ? epochs.get(run) : name), own.length ? drawn : "Not in this page.");
  };
  const tab = (words, name) => link(words, address("item", { benchmark, id, model: name }), name === model ? "current" : "");
  const models = epochs.size > 1 ? wanted.filter(([run]) => run === thisRun).map((group) => group[2]) : [];
  const [{ text: question, key, source }] = asked;
  return [
    element("p", "lines question", question),
    element("p", "quiet", joined(key !== null && `The right answer: ${key}`, benchmark, `item ${id}`, source && `source id ${source}`)),
    element("nav", "tabs", models.length > 0 && tab("Across models"), models.map((name) => tab(`${name}, across epochs`, name))),
    element("div", "columns", columns.map(column)),
  ];
}

function draw() {
  const { section, state } = here();
  for (const one of document.querySelectorAll("main > section")) one.classList.toggle("away", one !== section);
  for (const one of document.querySelectorAll("header a")) one.classList.toggle("current", one.hash === `#${section.id}`);
  const page = { conversations: conversationsPage, number: numberPage, item: itemPage }[section.id];
  section.querySelector(".drawn")?.replaceChildren(...page(state));
  document.body.dataset.page = page ? "drawn" : "written";
}

function arrive() {
  const top = history.state?.top ?? 0;
  draw();
  // Opened conversations fill in after a turn of the event loop.
  setTimeout(() => scrollTo(0, top));
}

const offered = {
  model: totals.map((one) => one.model),
  benchmark: totals.map((one) => one.benchmark),
  arm: totals.flatMap((one) => one.endings.map((end) => end.arm)),
  outcome: data.outcomes,
};
for (const [name, values] of Object.entries(offered)) {
  for (const value of new Set(values)) filters.elements[name].add(new Option(value, value));
}
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", ({ target }) => {
  const chosen = address("conversations", Object.fromEntries(new FormData(filters)));
  // Each keystroke is not a step to go back through.
  history[target.name === "search" && here().state.search ? "replaceState" : "pushState"](null, "", chosen);
  draw();
});
for (const node of document.querySelectorAll(".example")) {
  node.append(...example(node.dataset.numbers.split(" ").map((href) => data.numbers[href.split("=")[1]])));
}
history.scrollRestoration = "manual";
addEventListener("scrollend", () => history.replaceState({ top: scrollY }, ""));
addEventListener("click", () => history.replaceState({ top: scrollY }, ""));
addEventListener("hashchange", arrive);
addEventListener("pageshow", arrive);
draw();
