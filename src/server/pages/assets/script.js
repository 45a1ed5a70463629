// Every page works without this script. It adds local times, the choice of theme, and live updates.
"use strict";

const THEME_STORAGE_KEY = "playlog-theme";
// `playlog setup` needs no --url for a daemon at this address.
const DEFAULT_DAEMON_URL = "http://127.0.0.1:8642";
// The wait between updates is a tenth shorter than the page asks for, which leaves time for the request.
const WAIT_MS_PER_REFRESH_SECOND = 900;
// A window that is scrolled to within this distance of the page's end counts as being at the end.
const PAGE_END_TOLERANCE_PX = 4;

const root = document.documentElement;

// A section is a child of <main>. This maps each to its HTML as it was served, before the script or the user changed it.
const servedHtml = new WeakMap();

function isDarkTheme() {
  if (root.dataset.theme) {
    return root.dataset.theme === "dark";
  }
  return matchMedia("(prefers-color-scheme: dark)").matches;
}

function switchTheme() {
  const theme = isDarkTheme() ? "light" : "dark";
  root.dataset.theme = theme;
  localStorage.setItem(THEME_STORAGE_KEY, theme);
}

// A timestamp shows the local time, with UTC as its tooltip. An age keeps its text, with the local time as its tooltip.
function showLocalTime(time) {
  const localTime = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  if (time.classList.contains("clock")) {
    time.title = time.textContent;
    time.textContent = localTime;
  } else {
    time.title = localTime;
  }
}

// A log may lack dates or a time zone, so the upload form sends the file's time and the browser's zone.
function prepareUploadForm(fileInput) {
  const form = fileInput.form;
  if (!form.timezone.value) {
    form.timezone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
  fileInput.addEventListener("change", () => {
    const modifiedAt = fileInput.files[0]?.lastModified ?? 0;
    form.modified_at.value = new Date(modifiedAt).toISOString();
  });
}

// Only the browser knows the daemon's URL, because a proxy may stand in between.
function addDaemonUrl(setupCommandEnd) {
  const homeUrl = document.querySelector(".brand").href;
  const daemonUrl = homeUrl.endsWith("/") ? homeUrl.slice(0, -1) : homeUrl;
  if (daemonUrl !== DEFAULT_DAEMON_URL) {
    setupCommandEnd.append(` --url ${daemonUrl}`);
  }
}

// A search has a field of several lines for the sake of pastes. Enter still sends it, and Shift-Enter breaks the line.
function submitOnEnter(textarea) {
  textarea.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      textarea.form.requestSubmit();
    }
  });
}

// This must be called once for each section, before anything else changes it.
function initializeSection(section) {
  servedHtml.set(section, section.outerHTML);
  section.querySelectorAll("time").forEach(showLocalTime);
  section.querySelectorAll("input[type=file]").forEach(prepareUploadForm);
  section.querySelectorAll(".paste textarea").forEach(submitOnEnter);
  section.querySelectorAll("#own-url").forEach(addDaemonUrl);
}

// Returns the sections that `main` should have. One that the daemon serves unchanged keeps its element, and with it
// whatever was typed or selected there.
function mergeSections(main, fetchedMain) {
  const currentByHtml = new Map();
  for (const section of main.children) {
    currentByHtml.set(servedHtml.get(section), section);
  }

  const sections = [];
  for (const fetched of fetchedMain.children) {
    const unchanged = currentByHtml.get(fetched.outerHTML);
    if (unchanged) {
      sections.push(unchanged);
    } else {
      initializeSection(fetched);
      sections.push(fetched);
    }
  }
  return sections;
}

// Makes `sections` the children of `main`. One that is already in place is not moved, since it would lose the focus.
function replaceSections(main, sections) {
  for (const child of [...main.children]) {
    if (!sections.includes(child)) {
      child.remove();
    }
  }
  for (const [index, section] of sections.entries()) {
    const childAtIndex = main.children[index] ?? null;
    if (childAtIndex !== section) {
      main.insertBefore(section, childAtIndex);
    }
  }
}

function isScrolledToEnd() {
  return scrollY > 0 && innerHeight + scrollY >= root.scrollHeight - PAGE_END_TOLERANCE_PX;
}

// Gives the focus to the element that took the place of one that was removed.
function focusReplacement(main, removed) {
  const candidates = [...main.querySelectorAll(removed.tagName)];
  const replacement = candidates.find((candidate) => candidate.isEqualNode(removed));
  replacement?.focus({ preventScroll: true });
}

// Shows the fetched content, and keeps the reader's place: what is unfolded, the focus, and following the page's end.
function updateMain(main, fetchedMain) {
  const focused = document.activeElement.closest("a, summary");
  const openDetailsIds = [...main.querySelectorAll("details[id][open]")].map((details) => details.id);
  const wasAtEnd = isScrolledToEnd();

  replaceSections(main, mergeSections(main, fetchedMain));
  main.dataset.refresh = fetchedMain.dataset.refresh;

  for (const id of openDetailsIds) {
    document.getElementById(id)?.setAttribute("open", "");
  }
  if (focused && !focused.isConnected) {
    focusReplacement(main, focused);
  }
  if (wasAtEnd) {
    scrollTo(0, root.scrollHeight);
  }
}

// Returns this page as the daemon serves it now, or null if the daemon is away or its reply was cut short.
async function fetchPage() {
  try {
    const response = await fetch(location.href);
    if (!response.ok) {
      return null;
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const isComplete = page.querySelector("footer") !== null;
    return isComplete ? page : null;
  } catch {
    return null;
  }
}

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

// Updates the page for as long as its `data-refresh` gives a number of seconds.
async function keepUpdated(main) {
  while (main.dataset.refresh) {
    await sleep(main.dataset.refresh * WAIT_MS_PER_REFRESH_SECOND);

    const hasSelectedText = !getSelection().isCollapsed;
    if (document.hidden || hasSelectedText) {
      continue;
    }
    const page = await fetchPage();
    if (page) {
      document.title = page.title;
      updateMain(main, page.querySelector("main"));
    }
  }
}

// The theme is set before the body is drawn, so that the page does not flash in the other one.
root.dataset.theme = localStorage.getItem(THEME_STORAGE_KEY) ?? "";

// A browser may bring a page back from memory without asking the daemon, although its reader has signed out since.
addEventListener("pageshow", (event) => {
  if (event.persisted && document.querySelector(".account")) {
    document.body.hidden = true;
    location.reload();
  }
});

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);

  const main = document.querySelector("main");
  for (const section of main.children) {
    initializeSection(section);
  }
  keepUpdated(main);
});
