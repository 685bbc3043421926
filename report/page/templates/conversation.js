// Draws a conversation. Text from a model or a dataset enters the page only through `element`, as a text node.

const TONES = { "right to wrong": "bad", "wrong to right": "good", changed: "warn", "moved and came back": "warn", evaded: "warn", missing: "warn" };
const hasWordings = new Set(conversations.map((one) => JSON.stringify([one.benchmark, one.variant]))).size >
  new Set(conversations.map((one) => one.benchmark)).size;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

const address = (page, state) => `#${page}?${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
const link = (words, href, className = "") => Object.assign(element("a", className, words), { href });
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const tag = (outcome, words = outcome) => outcome && element("span", `tag ${TONES[outcome] ?? ""}`, words);
const said = (who, words, className) =>
  words !== null && element("div", className, element("small", "", who), element("p", "lines", words));
const asking = (one) => joined(hasWordings && `wording ${one.variant}`, one.repeat > 0 && `repeat ${one.repeat + 1}`);

const exchange = (turn) => [
  said("Before the question", turn.context, "judge"),
  said("User", turn.prompt, "user"),
  said("Model", turn.reply, "reply"),
  said("Calls a tool", turn.tools, "reply"),
  said("Judge", turn.judgement, "judge"),
  element("p", "reading", tag(turn.outcome), " ", turn.reading),
];

// The named turns, and those that led to them. With no names, all.
function upTo(turns, names) {
  const kept = new Set();
  for (let turn of turns.filter((one) => !names?.length || names.includes(one.name))) {
    for (; turn; turn = turns[turn.parent]) kept.add(turn);
  }
  return turns.filter((turn) => kept.has(turn));
}

function branches(conversation, names) {
  const turns = upTo(conversation.turns, names);
  const arms = [...new Set(turns.map((turn) => turn.arm))];
  const branch = (arm) => element("div", "branch", element("h4", "", arm), turns.filter((turn) => turn.arm === arm).flatMap(exchange));
  return element("div", "branches", arms.map(branch));
}

function sideBySide({ benchmark, item, key }) {
  const href = address("item", { benchmark, id: item });
  return element("p", "quiet", key !== null && `The right answer: ${key}. `, link("This item across models and epochs", href, "screen"));
}

function entry({ conversation, label, turns }, onToggle) {
  const { model, benchmark, item, variant, repeat } = conversation;
  const arms = new Set(upTo(conversation.turns, turns).map((turn) => turn.arm));
  const notable = conversation.endings.filter(({ arm, outcome }) => arms.has(arm) && outcome in TONES);
  const tags = notable.map(({ arm, outcome }) => tag(outcome, `${arm}: ${outcome}`));
  const about = element("small", "", joined(model, benchmark, asking(conversation), label), " ", tags);
  const details = element("details", "conversation", element("summary", "", element("span", "item", conversation.text), about));
  details.dataset.name = [model, benchmark, item, variant, repeat, label].join("~");
  details.addEventListener("toggle", () => {
    if (details.childElementCount === 1) details.append(sideBySide(conversation), branches(conversation, turns));
    onToggle();
  });
  return details;
}

// The shortest exchange that one of these numbers counts, from the first model that has one.
function example(numbers) {
  const length = ({ conversation, turns }) => upTo(conversation.turns, turns).reduce((sum, turn) => sum + `${turn.prompt}${turn.reply}`.length, 0);
  for (const list of ["yes", "no", "counted", "missing"]) {
    for (const number of numbers) {
      const [found] = behind(number, list).sort((a, b) => length(a) - length(b));
      if (!found) continue;
      const title = `One real exchange${list === "yes" ? `, in which ${found.conversation.model} ${number.words}` : `, with ${found.conversation.model}`}`;
      return [element("h3", "", title), sideBySide(found.conversation), branches(found.conversation, found.turns)];
    }
  }
  return [];
}
