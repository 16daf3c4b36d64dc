// Autosave: no step through the history, other tab or link loses work.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  SMALL, SMALL_LINK, add, assert, button, field, fill, kinds, oneOf, pageTest, press, settled,
} from "./harness.js";
import { ROOT, linkTo, notebook } from "./site.js";

const TWO_CELLS = notebook([{ plan: { request: SMALL } }, { note: { text: "Hello" } }], "Budget");
const title = (page) => page.getByLabel("Notebook title");
const note = (page) => page.locator("textarea.note");

async function savedTitles(page) {
  await press(page, "More");
  await press(page, "Saved in this browser");
  return (await page.locator("dialog li strong").allTextContents()).sort();
}

// The file of each saved notebook.
function savedFiles(page) {
  return page.evaluate(() => Object.entries(localStorage)
    .filter(([key]) => key.startsWith("flopcast.notebook."))
    .map(([, stored]) => JSON.parse(stored.slice(stored.indexOf(" ")))));
}

// Goes through the browser's history, and waits until the page has followed.
async function walk(page, steps) {
  for (let left = Math.abs(steps); left > 0; left--) {
    await page.evaluate((step) => new Promise((resolve) => {
      addEventListener("popstate", () => setTimeout(resolve), { once: true });
      history.go(step);
    }), Math.sign(steps));
    await settled(page);
  }
}

function fillStorage() {
  for (let size = 1 << 22; size >= 1; size >>= 1) {
    try { for (;;) localStorage.setItem(localStorage.length, "x".repeat(size)); } catch {}
  }
}

pageTest("work survives a reload, and a visit without a link", async (open) => {
  const page = await open(SMALL_LINK);
  await title(page).fill("Mine");
  await fill(page, "nodes", "4");
  await page.reload();
  await settled(page);
  await fill(page, "tokens", "2B");
  const later = await open();
  assert.equal(await title(later).inputValue(), "Mine");
  assert.equal(await field(later, "nodes").inputValue(), "4");
  assert.deepEqual(await savedTitles(later), ["Mine"]);
});

pageTest("neither a second tab nor a link overwrites work", async (open) => {
  const first = await open(SMALL_LINK);
  await title(first).fill("Start");
  const second = await open();
  await title(first).fill("From the first");
  // One tab's storage reaches another a moment later.
  await second.waitForFunction(() => Object.values(localStorage).join().includes("From the first"));
  await title(second).fill("From the second");
  await second.goto(second.url().replace(/#.*/, linkTo(TWO_CELLS)));
  await second.locator("textarea.note").fill("Changed");
  assert.deepEqual(await savedTitles(second), ["Budget", "From the first", "From the second"]);
});

pageTest("Back and Forward walk through edits and pages", async (open) => {
  const page = await open(SMALL_LINK);
  const nodesAre = (nodes) =>
    page.waitForFunction((nodes) => document.querySelector("[name=nodes]")?.value === nodes, nodes);
  await fill(page, "nodes", "2");
  await press(page, "Examples");
  await page.goBack();
  await nodesAre("2");
  await page.goBack();
  await nodesAre("1");
  await page.goForward();
  await nodesAre("2");
  await page.goForward();
  await page.locator(".gallery").waitFor();
});

pageTest("an edit after Back does not lose what was ahead", async (open) => {
  const page = await open(SMALL_LINK);
  await fill(page, "nodes", "2");
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("[name=nodes]").value === "1");
  await fill(page, "tokens", "5B");
  await press(page, "Undo");
  await press(page, "Undo");
  assert.match(page.url(), /nodes=2&tokens=1000000000$/);
});

pageTest("a note that Back brought back is there on the next visit", async (open) => {
  const page = await open(SMALL_LINK);
  const cell = await add(page, "Note");
  await note(page).fill("Ask about the price");
  await press(cell, "Delete");
  await walk(page, -1);
  assert.equal(await note(page).inputValue(), "Ask about the price");
  await page.close();
  assert.equal(await note(await open()).inputValue(), "Ask about the price");
});

pageTest("an edit after three steps back leaves the later work saved", async (open) => {
  const page = await open(SMALL_LINK);
  await title(page).fill("Early");
  await add(page, "Note");
  await note(page).fill("Later work");
  await title(page).fill("Late");
  await walk(page, -3);
  await fill(page, "nodes", "2");
  await page.close();

  const later = await open();
  assert.equal(await field(later, "nodes").inputValue(), "2");
  assert.deepEqual(await savedTitles(later), ["Early", "Late"]);
  await press(later.locator("dialog li", { hasText: "Late" }), "Open");
  assert.equal(await note(later).inputValue(), "Later work");
});

pageTest("a walk back and forward again leaves one copy", async (open) => {
  const page = await open(SMALL_LINK);
  await title(page).fill("Mine");
  await fill(page, "nodes", "2");
  await fill(page, "tokens", "5B");
  const before = await savedFiles(page);
  await walk(page, -3);
  await walk(page, 3);
  assert.equal(before.length, 1);
  assert.deepEqual(await savedFiles(page), before);
});

for (const [way, reopen] of Object.entries({
  "a second tab": (open) => open(),
  "one's own link in a second tab": async (open, first) => open(await first.evaluate(() => location.hash)),
  "one's own link in the same tab": async (_, first) => {
    const link = await first.evaluate(() => location.href);
    await first.goto("about:blank");
    await first.goto(link);
    await settled(first);
    return first;
  },
})) {
  pageTest(`an edit in ${way} leaves the first notebook saved`, async (open) => {
    const first = await open(linkTo(TWO_CELLS));
    await note(first).fill("The only copy");
    const second = await reopen(open, first);
    assert.equal(await note(second).inputValue(), "The only copy");
    await note(second).fill("Written over");
    const notes = (await savedFiles(second)).map((file) => file.cells[1].note.text);
    assert.deepEqual(notes.sort(), ["The only copy", "Written over"]);

    assert.deepEqual(await savedTitles(second), ["Budget", "Budget"]);
    await press(second.locator("dialog .versions"), "Open");
    assert.equal(await note(second).inputValue(), "The only copy");
  });
}

pageTest("whatever is typed stays saved, through a random walk over tabs and their history", async (open) => {
  const tabs = [await open(linkTo(notebook([{ note: { text: "" } }])))];
  const [typed, trail] = [[], []];
  const type = async (input) => {
    typed.push(`<${typed.length}>`);
    await input.fill((await input.inputValue()) + typed.at(-1));
  };
  const go = async (page, steps) => {
    const can = await page.evaluate((steps) => navigation.entries()[navigation.currentEntry.index + steps]?.sameDocument, steps);
    if (can) await walk(page, steps);
  };
  const openTab = async (fragment) => {
    tabs.push(await open(fragment));
    if (tabs.length > 2) await tabs.shift().close();
  };
  const steps = {
    note: (page) => type(note(page)),
    title: (page) => type(title(page)),
    back: (page) => go(page, -1),
    twiceBack: (page) => go(page, -2),
    forward: (page) => go(page, 1),
    reload: (page) => page.reload().then(() => settled(page)),
    visit: () => openTab(""),
    link: async (page) => openTab(await page.evaluate(() => location.hash)),
  };
  await steps.note(tabs[0]);
  while (trail.length < 80) {
    const page = oneOf(tabs);
    trail.push(oneOf([...Object.keys(steps), "note", "title", "back"]));
    await steps[trail.at(-1)](page);
    // One tab's storage reaches another a moment later.
    const isSaved = (typed) => typed.every((text) => Object.values(localStorage).join().includes(text));
    for (const tab of tabs) {
      await tab.waitForFunction(isSaved, typed, { polling: 20 }).catch(() => assert.fail(`lost after ${trail}`));
    }
  }
});

pageTest("what release 0.1.0 left in storage opens whole, and an edit leaves it there", async (open, context) => {
  const fixture = (path) => readFileSync(join(ROOT, "crates", path), "utf8");
  const file = fixture("notebook/tests/fixtures/notebook-v1.json");
  const left = {
    "flopcast.notebook.482913057716204": `1767225600000 ${file}`,
    "flopcast.notebook.90210573318842": `1767139200000 ${TWO_CELLS}`,
    "flopcast.profile": fixture("fit/tests/calibration/profile-v1.json"),
    "flopcast.theme": "dark",
  };
  await context.addInitScript((left) => {
    if (location.host && localStorage.length === 0) Object.assign(localStorage, left);
  }, left);
  const page = await open();
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  await page.getByText(/ is in use\.$/).waitFor();
  assert.equal(new Set(await kinds(page)).size, 6);
  assert.equal(page.url(), (await open(linkTo(file))).url());

  await title(page).fill("Edited");
  const stored = await page.evaluate(() => ({ ...localStorage }));
  assert.deepEqual(stored, { ...stored, ...left });
  assert.deepEqual(await savedTitles(page), ["Budget", "Edited", "Every kind of cell"]);
});

for (const [state, spoil] of Object.entries({
  blocked: () => Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("denied", "SecurityError"); },
  }),
  full: fillStorage,
})) {
  pageTest(`with ${state} storage a warning stays in sight, and the address keeps the work`, async (open, context) => {
    await context.addInitScript(spoil);
    const page = await open(linkTo(TWO_CELLS));
    const warning = page.getByText("autosave is off");
    await note(page).click();
    await note(page).fill("At the foot of the page");
    assert.ok((await page.evaluate(() => scrollY)) > 500);
    const { y } = await warning.boundingBox();
    assert.ok(y >= 0 && y < 100, `${y}`);

    const asked = page.waitForEvent("dialog").then((dialog) => dialog.accept().then(() => dialog.type()));
    await page.reload();
    assert.equal(await asked, "beforeunload");
    await settled(page);
    assert.equal(await note(page).inputValue(), "At the foot of the page");
    assert.ok(await warning.isVisible());
  });
}

pageTest("deleting a saved notebook makes room for the open one", async (open) => {
  const page = await open(linkTo(TWO_CELLS));
  await note(page).fill("a".repeat(5000));
  await page.evaluate(fillStorage);
  await press(page, "More");
  await press(page, "New notebook");
  await title(page).fill("Waiting for room");
  await press(page, "Make room");
  page.once("dialog", (dialog) => dialog.accept());
  await button(page.locator("dialog"), "Delete").click();
  await page.getByText("autosave is off").waitFor({ state: "detached" });
  assert.deepEqual((await savedFiles(page)).map((file) => file.title), ["Waiting for room"]);
});

pageTest("with full storage, nothing replaces an edited notebook unasked", async (open, context) => {
  await context.addInitScript(fillStorage);
  const page = await open(linkTo(TWO_CELLS));
  await note(page).fill("Unsaved");
  const answer = async (how, act) => {
    await Promise.all([page.waitForEvent("dialog").then((dialog) => dialog[how]()), act()]);
    await settled(page);
  };
  const startAnother = () => press(page, "More").then(() => press(page, "New notebook"));
  await answer("dismiss", startAnother);
  await answer("dismiss", () => page.evaluate((link) => { location.hash = link; }, SMALL_LINK));
  await press(page, "Examples");
  await answer("dismiss", () => page.locator(".gallery button").first().click());
  await press(page, "Notebook");
  assert.equal(await note(page).inputValue(), "Unsaved");
  await answer("accept", startAnother);
  assert.deepEqual(await kinds(page), ["Plan"]);
});

pageTest("saved versions show what tells them apart", async (open) => {
  let page;
  for (const text of ["Ask Kim", "Ask Lee"]) {
    page = await open(linkTo(TWO_CELLS));
    await note(page).fill(text);
  }
  await savedTitles(page);
  assert.match(await page.locator("dialog").textContent(), /Ask Lee.*Ask Kim/);
});
