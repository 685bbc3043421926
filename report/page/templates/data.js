"use strict";
// The page's data, unpacked from the form that conversations.py and links.py give it.

const data = JSON.parse(document.getElementById("data").textContent);
const text = (place) => (place === null ? null : data.texts[place]);
const endings = (place) => JSON.parse(`[${text(place)}]`);
const epochs = new Map(data.runs);
const thisRun = data.runs[0][0];

function unpackTurn([number, parent, ...places]) {
  const [arm, prompt, reply, judgement, reading, outcome, tools, context] = places.map(text);
  return { name: `${arm}:${number}`, parent, arm, prompt, reply, judgement, reading, outcome, tools, context };
}

function unpack([run, benchmark, model], [item, source, question, key, variant, ended, repeat, turns]) {
  return {
    ...{ run, benchmark, model, repeat, endings: endings(ended), turns: turns.map(unpackTurn) },
    ...{ item: text(item), source: text(source), text: text(question), key: text(key), variant: text(variant) },
  };
}

const groups = new Map(data.groups.map(([group, held]) => [JSON.stringify(group), held.map((one) => unpack(group, one))]));
const everyEpoch = [...groups.values()].flat();
const place = (one) => Math.min(...one.endings.map(({ outcome }) => [...data.outcomes, null].indexOf(outcome)));
const conversations = everyEpoch.filter((one) => one.run === thisRun).sort((a, b) => place(a) - place(b));

// How many of the run's conversations ended in each way, whether or not the page holds them.
const totals = data.groups.flatMap(([[, benchmark, model], , counts]) =>
  (counts ?? []).map(([ended, count]) => ({ benchmark, model, count, endings: endings(ended) })),
);

function behind(number, list) {
  const group = groups.get(JSON.stringify(number.group));
  return (number.entries?.[list] ?? []).map((entry) => {
    const [label, turns] = number.parts[entry % number.parts.length];
    return { conversation: group[Math.floor(entry / number.parts.length)], label, turns };
  });
}
