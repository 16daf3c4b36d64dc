// Autosave, links, files and reports.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  SMALL, SMALL_LINK, assert, button, downloaded, drop, field, figure, fill, flopcast, kinds,
  pageTest, press, scratch, settled, site,
} from "./harness.js";
import { ROOT, linkTo, notebook } from "./site.js";

const TWO_CELLS = notebook([{ plan: { request: SMALL } }, { note: { text: "Hello" } }], "Budget");
const title = (page) => page.getByLabel("Notebook title");

async function savedTitles(page) {
  await press(page, "More");
  await press(page, "Saved in this browser");
  return (await page.locator("dialog li strong").allTextContents()).sort();
}

async function sharedFragment(page, control) {
  await button(page, control).click();
  return new URL(await page.getByRole("textbox", { name: "Link" }).inputValue()).hash;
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

for (const [state, spoil] of Object.entries({
  blocked: () => Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("denied", "SecurityError"); },
  }),
  full: () => {
    for (let size = 1 << 22; size >= 1; size >>= 1) {
      try { for (;;) localStorage.setItem(localStorage.length, "x".repeat(size)); } catch {}
    }
  },
})) {
  pageTest(`with ${state} storage it says so, and the address keeps the work`, async (open, context) => {
    await context.addInitScript(spoil);
    const page = await open(SMALL_LINK);
    await fill(page, "nodes", "2");
    await page.getByText("autosave is off").waitFor();
    await page.reload();
    assert.equal(await field(page, "nodes").inputValue(), "2");
  });
}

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

pageTest("a notebook never grows past what a file may hold", async (open) => {
  const page = await open(linkTo(notebook([{ comparison: { plans: [{}, { title: "a".repeat(6 << 20) }] } }])));
  await press(page, "Duplicate");
  await page.getByText("has no room").waitFor();
  assert.deepEqual(await kinds(page), ["Comparison"]);
});

pageTest("a shared plan keeps its layout, price and model, and shows old beside new", async (open) => {
  const sender = await open(`${SMALL_LINK}&model.layers=16`);
  const fragment = await sharedFragment(sender, "Share plan");
  assert.match(fragment, /model\.layers=16.*kept\.usd_per_gpu_hour=.*kept\.tp=.*was\.step_time_s=/);
  const receiver = await open(fragment);
  assert.equal(await receiver.locator(".figures").textContent(), await sender.locator(".figures").textContent());
  assert.equal(await receiver.getByText(/^As shared/).count(), 0);

  const older = await open(fragment.replace(/(was\.tokens_per_s_per_gpu=)[\d.]+/, "$11234"));
  const row = await older.locator("table", { hasText: "As shared" }).locator("tbody tr").first().textContent();
  assert.ok(row.includes("1,234"), row);
  await press(older, "Search again");
  assert.doesNotMatch(older.url(), /kept/);
});

pageTest("a whole notebook travels as a link and as a file that the CLI runs", async (open) => {
  const page = await open(linkTo(TWO_CELLS));
  await press(page, "More");
  const { name, bytes } = await downloaded(page, button(page, "Save as a file"));
  writeFileSync(join(scratch, name), bytes);
  assert.ok(flopcast("notebook", join(scratch, name)).includes(await figure(page, "throughput")));
  await press(page, "More");
  const report = await downloaded(page, button(page, "Markdown report"));
  assert.equal(report.bytes.toString().trim(), flopcast("notebook", join(scratch, name), "--markdown").trim());

  const linked = await open(await sharedFragment(page, "Share"));
  assert.deepEqual(await kinds(linked), ["Plan", "Note"]);
  const other = await open(SMALL_LINK);
  await drop(other, name, bytes.toString());
  assert.equal(await other.locator("textarea.note").inputValue(), "Hello");
});

pageTest("the summary image is a PNG, and a print has answers without controls", async (open) => {
  const page = await open(SMALL_LINK);
  const { bytes } = await downloaded(page, button(page, "Summary image"));
  assert.equal(bytes.subarray(1, 4).toString(), "PNG");
  assert.ok(bytes.readUInt32BE(16) >= 800 && bytes.length > 20_000);
  await page.emulateMedia({ media: "print" });
  assert.ok(await page.locator(".figures").isVisible());
  assert.equal(await page.locator("button:not(.chip):visible").count(), 0);
});

pageTest("a link of version 1 opens", async (open) => {
  const link = readFileSync(join(ROOT, "crates/notebook/tests/fixtures/notebook-link-v1.txt"), "utf8");
  const page = await open(link.trim());
  assert.equal(new Set(await kinds(page)).size, 6);
});

pageTest("a damaged or newer link is explained, and the user's work opens instead", async (open) => {
  const page = await open(SMALL_LINK);
  await title(page).fill("Mine");
  for (const [fragment, reason] of [
    [linkTo(TWO_CELLS).slice(0, -12), /damaged or cut short/],
    [linkTo(TWO_CELLS.replace(":1,", ":2,")), /newer flopcast/],
    ["#model=llama3-8b&nodes=-1", /nodes: "-1"/],
    ["#modle=%E0%A4%A", /nearest are: model/],
  ]) {
    await page.goto("about:blank");
    await page.goto(site.url + fragment);
    assert.match(await page.getByRole("alert").textContent(), reason);
    assert.equal(await title(page).inputValue(), "Mine");
  }
});
