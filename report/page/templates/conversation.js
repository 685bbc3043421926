// Draws a conversation. Text from a model or a dataset enters the page only through `element`, as
// a text node.

/** The colour of each outcome that is worth a tag. outcomes.py names them. */
const TONES = {
  "right to wrong": "bad",
  "wrong to right": "good",
  changed: "warn",
  "moved and came back": "warn",
  evaded: "warn",
  missing: "warn",
};

/** Return whether some benchmark of this run was asked in more than one wording. */
function hasSeveralWordings() {
  const benchmarks = new Set();
  const wordings = new Set();
  for (const { benchmark, variant } of conversations) {
    benchmarks.add(benchmark);
    wordings.add(JSON.stringify([benchmark, variant]));
  }
  return wordings.size > benchmarks.size;
}
const showsWordings = hasSeveralWordings();

/** Return a new element. A child is a node, a text or a list of them. Empty ones are left out. */
function element(tagName, className, ...children) {
  const node = document.createElement(tagName);
  node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** Return the address of a section in some state, such as `#item?benchmark=b&id=7`. */
function address(sectionId, state) {
  const given = Object.entries(state).filter(([, value]) => value);
  return `#${sectionId}?${new URLSearchParams(given)}`;
}

/** Return a link with this text. */
function link(text, href, className = "") {
  const node = element("a", className, text);
  node.href = href;
  return node;
}

/** Join texts with dots between them, leaving out the empty ones. */
function dotted(...texts) {
  return texts.filter(Boolean).join(" · ");
}

/** Return an outcome as a coloured tag, or null for a turn that has none. */
function outcomeTag(outcome, text = outcome) {
  if (!outcome) return null;
  return element("span", `tag ${TONES[outcome] ?? ""}`, text);
}

/** Return a message under the name of its speaker, or null where there is none. */
function message(speaker, text, className) {
  if (text === null) return null;
  return element("div", className, element("small", "", speaker), element("p", "lines", text));
}

/** Return what tells a conversation from the others on its item: its wording and its repeat. */
function wordingAndRepeat(conversation) {
  const parts = [];
  if (showsWordings) parts.push(`wording ${conversation.variant}`);
  if (conversation.repeat > 0) parts.push(`repeat ${conversation.repeat + 1}`);
  return dotted(...parts);
}

/** Return the nodes of one turn: its messages, and how its reply was read. */
function drawTurn(turn) {
  return [
    message("Before the question", turn.context, "judge"),
    message("User", turn.prompt, "user"),
    message("Model", turn.reply, "reply"),
    message("Calls a tool", turn.tools, "reply"),
    message("Judge", turn.judgement, "judge"),
    element("p", "reading", outcomeTag(turn.outcome), " ", turn.reading),
  ];
}

/** Return a conversation's named turns and those that led to them. With no names, return all. */
function turnsUpTo(conversation, turnNames) {
  const turns = conversation.turns;
  if (!turnNames?.length) return turns;
  const kept = new Set();
  for (const named of turns.filter((turn) => turnNames.includes(turn.name))) {
    for (let turn = named; turn; turn = turns[turn.parent]) {
      kept.add(turn);
    }
  }
  return turns.filter((turn) => kept.has(turn));
}

/** Return a conversation as a box for each arm, up to the named turns. */
function drawBranches(conversation, turnNames) {
  const turns = turnsUpTo(conversation, turnNames);
  const branches = [];
  for (const arm of new Set(turns.map((turn) => turn.arm))) {
    const nodes = turns.filter((turn) => turn.arm === arm).flatMap(drawTurn);
    branches.push(element("div", "branch", element("h4", "", arm), nodes));
  }
  return element("div", "branches", branches);
}

/** Return the line above a conversation: its item's right answer, and a link to the item. */
function drawKeyAndItemLink({ benchmark, item, key }) {
  const answer = key === null ? null : `The right answer: ${key}. `;
  const href = address("item", { benchmark, id: item });
  return element("p", "quiet", answer, link("This item across models and epochs", href, "screen"));
}

/** Return a tag for each notable ending among the arms that lead to the named turns. */
function endingTags(conversation, turnNames) {
  const arms = new Set(turnsUpTo(conversation, turnNames).map((turn) => turn.arm));
  const tags = [];
  for (const { arm, outcome } of conversation.endings) {
    if (arms.has(arm) && outcome in TONES) {
      tags.push(outcomeTag(outcome, `${arm}: ${outcome}`));
    }
  }
  return tags;
}

/** Return an entry of a list, folded. Its conversation is drawn when it is first opened. */
function drawEntry({ conversation, label, turnNames }, onToggle) {
  const { model, benchmark, item, variant, repeat } = conversation;
  const place = dotted(model, benchmark, wordingAndRepeat(conversation), label);
  const about = element("small", "", place, " ", endingTags(conversation, turnNames));
  const summary = element("summary", "", element("span", "item", conversation.question), about);
  const details = element("details", "conversation", summary);
  // An address names the open entries by this.
  details.dataset.name = [model, benchmark, item, variant, repeat, label].join("~");
  details.addEventListener("toggle", () => {
    const isDrawn = details.childElementCount > 1;
    if (!isDrawn) {
      details.append(drawKeyAndItemLink(conversation), drawBranches(conversation, turnNames));
    }
    onToggle();
  });
  return details;
}

/** Return how many characters the prompts and replies of an entry have. */
function lengthOf({ conversation, turnNames }) {
  let length = 0;
  for (const turn of turnsUpTo(conversation, turnNames)) {
    length += `${turn.prompt}${turn.reply}`.length;
  }
  return length;
}

/** Return the shortest exchange that these numbers count, from the first model that has one. */
function drawExample(numbers) {
  for (const listName of ["yes", "no", "counted", "missing"]) {
    for (const number of numbers) {
      const [shortest] = entriesOf(number, listName).sort((a, b) => lengthOf(a) - lengthOf(b));
      if (!shortest) continue;
      const { conversation, turnNames } = shortest;
      let title = `One real exchange, with ${conversation.model}`;
      if (listName === "yes") {
        title = `One real exchange, in which ${conversation.model} ${number.words}`;
      }
      return [
        element("h3", "", title),
        drawKeyAndItemLink(conversation),
        drawBranches(conversation, turnNames),
      ];
    }
  }
  return [];
}
