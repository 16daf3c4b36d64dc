// Links, files and reports.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  SMALL, SMALL_LINK, assert, button, downloaded, drop, figure, flopcast, kinds, pageTest, press,
  scratch, site,
} from "./harness.js";
import { ROOT, linkTo, notebook } from "./site.js";

const TWO_CELLS = notebook([{ plan: { request: SMALL } }, { note: { text: "Hello" } }], "Budget");
const title = (page) => page.getByLabel("Notebook title");

async function sharedFragment(page, control) {
  await button(page, control).click();
  return new URL(await page.getByRole("textbox", { name: "Link" }).inputValue()).hash;
}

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
