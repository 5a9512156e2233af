// Replaces each section of the page as the server renders it anew.
const PAUSE_MS = 250;
const PATIENCE_MS = 5000;
const versions = {};

async function refresh() {
  const offline = document.getElementById("offline");
  try {
    const query = new URLSearchParams(versions);
    const answer = await fetch(`sections?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    for (const [name, [version, html]] of Object.entries(await answer.json())) {
      versions[name] = version;
      document.getElementById(name).innerHTML = html;
    }
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
  for (const age of document.querySelectorAll("[data-since]")) {
    age.textContent = `, ${spelt(Date.now() / 1000 - age.dataset.since)} ago`;
  }
  setTimeout(refresh, PAUSE_MS);
}

function spelt(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${Math.round(seconds / 3600)} h`;
}

refresh();
