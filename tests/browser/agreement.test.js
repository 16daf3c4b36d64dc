// The browser and the CLI give the same answer, or the same refusal.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { assert, flopcast, oneOf, pageTest, random, scratch } from "./harness.js";
import { ROOT, notebook } from "./site.js";

const REQUESTS = 1000;

function ids(table) {
  const lines = readFileSync(join(ROOT, "data", table), "utf8").trim().split("\n").slice(1);
  return lines.map((line) => line.split(",")[0]);
}

const sometimes = (values) => (random() < 0.2 ? oneOf(values) : undefined);
const [models, gpus, nodes] = ["models.csv", "gpus.csv", "nodes.csv"].map(ids);

function randomRequest() {
  return {
    model: oneOf(models),
    ...(random() < 0.5 ? { gpu: oneOf(gpus) } : { node: oneOf(nodes) }),
    nodes: oneOf([1, 2, 3, 4, 8, 16, 64]),
    tokens: oneOf([1e9, 3e11, 1.5e13]),
    task: sometimes(["sft", "lora", "qlora", "dpo"]),
    precision: sometimes(["fp16", "fp8"]),
    framework: sometimes(["torchtitan", "hf-trainer", "nemo"]),
    seq_len: sometimes([512, 4096, 32768]),
    global_batch: sometimes([48, 768, 3072]),
    tp: sometimes([1, 2, 8]),
    recompute: sometimes(["none", "full"]),
    storage: sometimes(["nvme", "bucket"]),
  };
}

function cliReport(text) {
  const file = join(scratch, "random.json");
  writeFileSync(file, text);
  try {
    return flopcast("notebook", file, "--markdown");
  } catch (refusal) {
    // Some of the plans do not fit or break a rule. All are printed all the same.
    return refusal.stdout;
  }
}

// Runs the code of the page's workers, with no cell to draw.
async function pageReport(text) {
  const app = await import(document.querySelector("link[rel=modulepreload]").href);
  return app.report(text);
}

pageTest(`the browser and the CLI agree on ${REQUESTS} seeded random requests`, async (open) => {
  const cells = Array.from({ length: REQUESTS }, () => ({ plan: { request: randomRequest() } }));
  const page = await open("#examples");
  const results = (report) => report.trim().split("\n## Plan\n").slice(1);
  const inBrowser = results(await page.evaluate(pageReport, notebook(cells)));
  const native = results(cliReport(notebook(cells)));
  assert.equal(native.length, REQUESTS);
  native.forEach((result, at) => assert.equal(inBrowser[at], result, JSON.stringify(cells[at])));
  const planned = native.filter((result) => result.includes("\nLayout:"));
  assert.ok(planned.length > REQUESTS / 2, `only ${planned.length} requests have a layout`);
});
