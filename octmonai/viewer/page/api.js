// Talking to the server, and handing files to the reader.

export const element = (id) => document.getElementById(id);

export async function ask(path, query = {}, body = undefined) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(`${path}?${new URLSearchParams(query)}`, options);
  } catch {
    throw new Error("The viewer has been ended in its terminal.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const askJson = async (...request) => (await ask(...request)).json();

export async function askPicture(query) {
  const response = await ask("picture", query);
  const about = JSON.parse(response.headers.get("X-Picture"));
  const [depths, alines] = about.shape;
  const content = await response.arrayBuffer();
  const colours = new Uint8Array(content, 4 * depths * alines);
  const values = new Float32Array(content, 0, depths * alines);
  return { ...about, ...query, depths, alines, values, colours };
}

export function download(name, blob) {
  const link = Object.assign(document.createElement("a"), { download: name });
  link.href = URL.createObjectURL(blob);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// A function that runs `job`, or if that is under way, once more afterwards. So a slow page skips.
export function latestOnly(job) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    running ??= (async () => {
      while (again) {
        again = false;
        await job().catch(report);
      }
      running = null;
    })();
    return running;
  };
}

export function report(error) {
  element("message").textContent = error.message;
}
