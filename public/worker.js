// Runs the page's own WebAssembly module off the main thread. The page first sends the compiled module
// and the address of its bindings, so the two are always of one release. Questions follow.

// A worker holds all of its files at once. The command line streams larger ones.
const LARGEST_MIB = 256;
const TOO_LARGE = `The page reads ${LARGEST_MIB} MiB at most. Give the start of a log, or use the command line.`;
const UNREADABLE = "The browser could not read that. Give files, not a folder, and not one that is still being written.";

async function load([bindings, module]) {
  const app = await import(bindings);
  await app.default({ module_or_path: module });
  return app;
}

function read(file) {
  try {
    return new Uint8Array(new FileReaderSync().readAsArrayBuffer(file));
  } catch {
    return null;
  }
}

function answer(app, [question, files]) {
  if (files.reduce((bytes, file) => bytes + file.size, 0) > LARGEST_MIB * 2 ** 20) return TOO_LARGE;
  const contents = files.map(read);
  if (contents.includes(null)) return UNREADABLE;
  return app.answer(question, contents, (reply) => postMessage({ reply, isLast: false }));
}

onmessage = ({ data }) => {
  const loaded = load(data);
  onmessage = ({ data }) =>
    loaded.then((app) => postMessage({ reply: answer(app, data), isLast: true })).catch(reportError);
};
