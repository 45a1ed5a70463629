// This part keeps a page up to date for as long as its `data-refresh` gives a number of seconds, and says when it cannot.

// The wait between updates is a tenth shorter than the page asks for, which leaves time for the request.
const WAIT_MS_PER_REFRESH_SECOND = 900;
// A page counts as stale once its request has taken this long.
const SLOW_REPLY_MS = 5000;
const REQUEST_TIMEOUT_MS = 60_000;
// A window that is scrolled to within this distance of the page's end counts as being at the end.
const PAGE_END_TOLERANCE_PX = 40;
// A longer list would make the browser slow.
const MAX_GROWING_ROWS = 50_000;

// A page that is opened again at the reader's row begins this many rows above it.
const ROWS_ABOVE_PLACE = 20;
const SCROLL_REST_MS = 200;

let scrollTimer;
let updatedAt = new Date();
let isPointerDown = false;

// With no reason, it says that the page is up to date again.
function showStaleness(reason, linkText) {
  const status = document.getElementById("freshness");
  const text = reason ? `Not up to date since ${updatedAt.toLocaleTimeString()}. ${reason} ` : "";
  root.classList.toggle("stale", Boolean(reason));
  // A screen reader would read the same text out again.
  if ((status.firstChild?.textContent ?? "") === text) {
    return;
  }
  status.textContent = text;
  if (linkText) {
    const reload = Object.assign(document.createElement("button"), { textContent: linkText });
    reload.addEventListener("click", () => location.reload());
    status.append(reload);
  }
}

// Returns the page as the daemon serves it now, or null once it has said why it cannot.
async function fetchPage(url) {
  const slowTimer = setTimeout(showStaleness, SLOW_REPLY_MS, "The daemon is slow to answer.");
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS), redirect: "manual" });
    // A proxy that signs people in answers with a redirect.
    if (response.status === 401 || response.type === "opaqueredirect") {
      showStaleness("You are no longer signed in.", "Sign in again");
      return null;
    }
    if (!response.ok) {
      showStaleness(`The daemon says: ${(await response.json()).detail}.`);
      return null;
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A reply that was cut short has no footer.
    if (page.querySelector("footer")) {
      return page;
    }
  } catch {
    // Whatever went wrong on the way, the reader is told the same.
  } finally {
    clearTimeout(slowTimer);
  }
  showStaleness("The daemon does not answer. This page keeps trying.");
  return null;
}

function isScrolledToEnd() {
  return innerHeight + scrollY >= root.scrollHeight - PAGE_END_TOLERANCE_PX;
}

// A reader who is at the end of a growing list stays there. The console also follows while it is still short.
function showUpdate(main, page) {
  const list = main.querySelector("[data-grows]");
  const isFollowing = list && isScrolledToEnd() && (scrollY > 0 || list.closest(".console"));
  const newer = page.querySelector("main");
  localize(newer);
  merge(main, newer);
  document.title = page.title;
  updatedAt = new Date();
  showStaleness(null);
  if (isFollowing) {
    scrollTo(scrollX, root.scrollHeight);
  }
}

// A list that has grown is longer than its page, so Back or a reload must ask for the part that the reader was at.
function rememberPlace() {
  const main = document.querySelector("main");
  const list = main.querySelector("[data-grows]");
  if (!list) {
    return;
  }
  const address = new URL(main.dataset.path + location.search, location);
  let place = null;
  if (list.getBoundingClientRect().top < 0) {
    const rows = [...list.querySelectorAll(":scope > :is(a[id], [id^=task-])")];
    const row = rows.findLast((candidate) => candidate.getBoundingClientRect().top < 0) ?? rows[0];
    if (row) {
      place = { id: row.id, top: row.getBoundingClientRect().top, isAtEnd: isScrolledToEnd() };
      const number = Number(row.id.match(/\d+/)[0]);
      address.searchParams.set("continue_from", Math.max(number - ROWS_ABOVE_PLACE, 1));
    }
  }
  history.scrollRestoration = place ? "manual" : "auto";
  history.replaceState(place, "", address);
}

function goToPlace(main) {
  const place = history.state;
  const row = place && document.getElementById(place.id);
  const isNewVisit = performance.getEntriesByType("navigation")[0]?.type !== "back_forward" && !location.hash;
  if (row && !place.isAtEnd) {
    scrollBy(0, row.getBoundingClientRect().top - place.top);
  } else if (place?.isAtEnd || (isNewVisit && main.querySelector("[data-opens-at-end]"))) {
    scrollTo(0, root.scrollHeight);
  }
}

// Resolves after the time, or as soon as a hidden tab is looked at again.
function sleep(milliseconds) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    document.addEventListener("visibilitychange", wake);
  });
}

async function keepUpdated(main) {
  let hasFailed = false;
  while (main.dataset.refresh || main.querySelector("[data-has-more]")) {
    const list = main.querySelector("[data-grows]");
    if (list?.childElementCount > MAX_GROWING_ROWS) {
      showStaleness("Updates are paused, because the list is too long.", "Reload");
      return;
    }
    const isBehind = list?.hasAttribute("data-has-more") && !hasFailed && !document.hidden;
    await sleep(isBehind ? 0 : (main.dataset.refresh || 1) * WAIT_MS_PER_REFRESH_SECOND);
    if (document.hidden) {
      continue;
    }

    const page = await fetchPage(list?.dataset.grows ?? main.dataset.path + location.search);
    hasFailed = !page;
    // Whatever moves between the press and the release of a button loses the click.
    const pauseTimer = setTimeout(showStaleness, SLOW_REPLY_MS, "Updates are paused while you press.");
    while (page && isPointerDown) {
      await sleep(50);
    }
    clearTimeout(pauseTimer);
    if (page) {
      showUpdate(main, page);
    }
  }
}

addEventListener("pointerdown", (event) => {
  isPointerDown = event.button === 0;
});
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, () => {
    isPointerDown = false;
  });
}
// The release of a button over a scroll bar or a menu is not always reported.
addEventListener("pointermove", (event) => {
  isPointerDown &&= event.buttons !== 0;
});

addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(rememberPlace, SCROLL_REST_MS);
});
addEventListener("click", rememberPlace);

addEventListener("DOMContentLoaded", () => {
  const main = document.querySelector("main");
  goToPlace(main);
  keepUpdated(main);
});
