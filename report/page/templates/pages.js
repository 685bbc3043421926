// The three sections that are drawn in the browser: all the conversations, those behind a number,
// and one item. Each is a function from the state in the page's address to a list of nodes.

const ENTRIES_AT_ONCE = 50;
const filterForm = document.querySelector(".filters");

/** Return the section that the page's address names, and the state that follows its `?`. */
function currentView() {
  const [sectionId, query] = location.hash.slice(1).split(/\?(.*)/);
  const sections = [...document.querySelectorAll("main > section")];
  const named = sections.find((section) => section.id === sectionId);
  return {
    section: named ?? document.getElementById("summary"),
    state: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** Write changes of state into the address, without making a step to go back through. */
function rememberInAddress(changes) {
  const { section, state } = currentView();
  history.replaceState(history.state, "", address(section.id, { ...state, ...changes }));
}

/** Return a count with commas between its thousands. */
function thousands(count) {
  return count.toLocaleString("en");
}

/** Return a list of entries and its "Show more" button, as long and as open as `state` says. */
function drawList(entries, state) {
  const list = element("div", "list");
  const moreButton = element("button", "", "Show more");
  const openNames = (state.open ?? "").split("\n");

  function rememberOpenEntries() {
    if (!list.isConnected) return; // another view has been drawn since
    const names = [...list.querySelectorAll("[open]")].map((details) => details.dataset.name);
    rememberInAddress({ open: names.join("\n") });
  }

  function showUpTo(end) {
    for (const entry of entries.slice(list.childElementCount, end)) {
      const details = drawEntry(entry, rememberOpenEntries);
      details.open = openNames.includes(details.dataset.name);
      list.append(details);
    }
    moreButton.hidden = entries.length <= end;
  }

  moreButton.addEventListener("click", () => {
    showUpTo(list.childElementCount + ENTRIES_AT_ONCE);
    rememberInAddress({ shown: list.childElementCount });
  });
  showUpTo(Number(state.shown) || ENTRIES_AT_ONCE);
  return [list, moreButton];
}

/** Say how many of some conversations the page holds, and if not all, which command gives them. */
function drawHowManyHeld(held, total, command) {
  if (held === total) {
    return element("p", "matches", `All ${thousands(total)}.`);
  }
  const share = `${thousands(held)} of ${thousands(total)} are in this page. `;
  return element("p", "matches", share, element("code", "", command), " gives them all.");
}

/** Return whether a conversation, or a row of `totals`, passes the filters that are set. */
function passesFilters({ model, benchmark, endings }, filters) {
  const allows = (name, value) => !filters[name] || filters[name] === value;
  return (
    allows("model", model) &&
    allows("benchmark", benchmark) &&
    endings.some((ending) => allows("arm", ending.arm) && allows("outcome", ending.outcome))
  );
}

/** Return whether a conversation's item, ids or replies contain a text that is in lower case. */
function matchesSearch(conversation, search) {
  const texts = [conversation.question, conversation.item, conversation.source];
  for (const turn of conversation.turns) {
    texts.push(turn.reply, turn.judgement);
  }
  return texts.some((text) => text?.toLowerCase().includes(search));
}

/** Draw the conversations that pass the filters and the search. */
function conversationsPage(state) {
  // The filters are read back from the form, which ignores a value that is not on offer.
  const filters = {};
  for (const control of filterForm.elements) {
    control.value = state[control.name] ?? "";
    filters[control.name] = control.value;
  }
  const search = filters.search.trim().toLowerCase();
  const passing = conversations.filter((conversation) => passesFilters(conversation, filters));
  const matching = passing.filter((conversation) => matchesSearch(conversation, search));

  let total = 0;
  for (const row of totals) {
    if (passesFilters(row, filters)) total += row.count;
  }
  const howMany = drawHowManyHeld(passing.length, total, "unswayed show conversations");
  if (search) {
    howMany.prepend(`${thousands(matching.length)} match the search. Searched: `);
  }
  const entries = matching.map((conversation) => ({ conversation }));
  return [howMany, ...drawList(entries, state)];
}

/** Return the lists into which a number's conversations fall, each with its size in the run. */
function listsOf(number) {
  const missing = { name: "missing", title: "Missing", total: number.missing };
  if (number.count === null) {
    return [{ name: "counted", title: "Counted", total: number.n }, missing];
  }
  return [
    { name: "yes", title: "Yes", total: number.count },
    { name: "no", title: "No", total: number.n - number.count },
    missing,
  ];
}

/** Return the line under a number's title: where it is from, and its interval. */
function aboutNumber(number) {
  const [run, benchmark] = number.group;
  const parts = [benchmark, number.arm];
  if (number.slice !== "all") {
    const pairs = [...new URLSearchParams(number.slice)];
    parts.push(pairs.map((pair) => pair.join(" ")).join(", "));
  }
  if (run !== thisRun) parts.push(`from ${epochs.get(run) ?? run}`);
  if (number.interval) parts.push(`95% interval ${number.interval}`);
  if (number.shared) {
    parts.push("on the items that also count for the models that it is set against");
  }
  return dotted(...parts);
}

/** Draw one number, a tab for each of its lists, and the conversations of the chosen list. */
function numberPage(state) {
  if (!Object.hasOwn(data.numbers, state.id)) {
    return [element("p", "", "This report has no such number.")];
  }
  const number = data.numbers[state.id];
  const [, , model] = number.group;
  const lists = listsOf(number);
  const chosen = lists.find((list) => list.name === state.list) ?? lists[0];
  const tabs = lists.map((list) => {
    const href = address("number", { id: state.id, list: list.name });
    return link(`${list.title} (${thousands(list.total)})`, href, list === chosen ? "current" : "");
  });
  const entries = entriesOf(number, chosen.name);
  return [
    element("h1", "", `${model} ${number.words} ${number.text}`),
    element("p", "quiet", aboutNumber(number)),
    element("nav", "tabs", tabs),
    drawHowManyHeld(entries.length, chosen.total, number.trace),
    ...drawList(entries, state),
  ];
}

/** Return a column with one group's conversations on an item, out of all those on the item. */
function drawColumn(title, group, onItem) {
  const nodes = [];
  for (const conversation of onItem) {
    if (conversation.run !== group.run || conversation.model !== group.model) continue;
    const which = wordingAndRepeat(conversation);
    if (which) nodes.push(element("p", "quiet", which));
    nodes.push(drawBranches(conversation));
  }
  if (!nodes.length) nodes.push("Not in this page.");
  return element("div", "column", element("h2", "", title), nodes);
}

/** Return the tabs that switch an item between its models and one model's epochs. */
function itemTabs({ benchmark, id, model: chosenModel }, models) {
  if (epochs.size < 2 || !models.length) return [];
  function tab(title, model) {
    const href = address("item", { benchmark, id, model });
    return link(title, href, model === chosenModel ? "current" : "");
  }
  return [tab("Across models"), ...models.map((model) => tab(`${model}, across epochs`, model))];
}

/** Draw one item across this run's models, or across the epochs of the model that `state` names. */
function itemPage(state) {
  const { benchmark, id, model } = state;
  const onItem = conversationsOfEveryEpoch.filter(
    (conversation) => conversation.benchmark === benchmark && conversation.item === id,
  );
  if (!onItem.length) {
    return [element("p", "", "This page holds no such item.")];
  }

  const ofBenchmark = groups.filter((group) => group.benchmark === benchmark);
  const ofThisRun = ofBenchmark.filter((group) => group.run === thisRun);
  let columns;
  if (model) {
    const oldestFirst = ofBenchmark.filter((group) => group.model === model).reverse();
    columns = oldestFirst.map((group) => drawColumn(epochs.get(group.run), group, onItem));
  } else {
    columns = ofThisRun.map((group) => drawColumn(group.model, group, onItem));
  }

  const { question, key, source } = onItem[0];
  const about = [benchmark, `item ${id}`];
  if (key !== null) about.unshift(`The right answer: ${key}`);
  if (source) about.push(`source id ${source}`);
  const models = ofThisRun.map((group) => group.model);
  return [
    element("p", "lines question", question),
    element("p", "quiet", dotted(...about)),
    element("nav", "tabs", itemTabs(state, models)),
    element("div", "columns", columns),
  ];
}
