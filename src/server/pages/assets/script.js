// Every page works without this. It adds local times, the choice of theme, and live updates.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("playlog-theme") ?? "";

function switchTheme() {
  const isDark = (root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
  localStorage.setItem("playlog-theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

function adapt(part) {
  for (const time of part.querySelectorAll("time")) {
    const local = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
    if (time.classList.contains("clock")) [time.title, time.textContent] = [time.textContent, local];
    else time.title = local;
  }
  for (const file of part.querySelectorAll("input[type=file]")) {
    file.form.timezone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
    file.onchange = () => (file.form.modified_at.value = new Date(file.files[0]?.lastModified ?? 0).toISOString());
  }
  const address = document.querySelector(".brand").href.replace(/\/$/, "");
  if (address !== "http://127.0.0.1:8642") part.querySelector("#own-url")?.append(` --url ${address}`);
}

// A part that did not change is left alone, with whatever was typed or selected in it.
const served = new WeakMap();

function update(main, fresh) {
  const focused = document.activeElement.closest("a, summary");
  const opened = [...main.querySelectorAll("details[id][open]")].map((details) => details.id);
  const isFollowing = scrollY > 0 && innerHeight + scrollY >= root.scrollHeight - 4;
  const kept = new Map([...main.children].map((part) => [served.get(part), part]));
  const parts = [...fresh.children].map((part) => kept.get(part.outerHTML) ?? take(part));
  for (const part of [...main.children]) if (!parts.includes(part)) part.remove();
  parts.forEach((part, index) => main.children[index] === part || main.insertBefore(part, main.children[index] ?? null));

  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused && !focused.isConnected) {
    [...main.querySelectorAll(focused.tagName)].find((twin) => twin.isEqualNode(focused))?.focus({ preventScroll: true });
  }
  if (isFollowing) scrollTo(0, root.scrollHeight);
  main.dataset.refresh = fresh.dataset.refresh;
}

function take(part) {
  served.set(part, part.outerHTML);
  adapt(part);
  return part;
}

async function follow(main) {
  while (main.dataset.refresh) {
    await new Promise((done) => setTimeout(done, main.dataset.refresh * 900));
    if (document.hidden || !getSelection().isCollapsed) continue;
    // While the daemon is away the page stays as it is.
    const reply = await fetch(location.href).catch(() => null);
    if (!reply?.ok) continue;
    const page = new DOMParser().parseFromString(await reply.text().catch(() => ""), "text/html");
    if (!page.querySelector("footer")) continue;
    document.title = page.title;
    update(main, page.querySelector("main"));
  }
}

addEventListener("DOMContentLoaded", () => {
  const main = document.querySelector("main");
  document.getElementById("theme").onclick = switchTheme;
  [...main.children].forEach(take);
  follow(main);
});
