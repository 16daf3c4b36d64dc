// Runs the page's own WebAssembly module off the main thread. The page sends the compiled module
// and the address of its bindings, so the two are always of one release.
const UNREADABLE = "The browser could not read that. Give files, not a folder, and not one that is still being written.";
let ready;

async function load({ bindings, module }) {
  const app = await import(bindings);
  await app.default({ module_or_path: module });
  return app;
}

function read(file) {
  try {
    return new FileReaderSync().readAsText(file);
  } catch {
    return null;
  }
}

onmessage = async ({ data }) => {
  if (data.module) {
    ready = load(data);
    return;
  }
  try {
    const app = await ready;
    const texts = data.files.map(read);
    if (texts.includes(null)) return postMessage(UNREADABLE);
    postMessage(app.answer(data.question, texts, postMessage.bind(self)));
  } catch (error) {
    reportError(error);
  }
};
