// Every page works without the script. This part adds local times, the choice of theme, and help with forms.
"use strict";

const THEME_STORAGE_KEY = "playlog-theme";

const root = document.documentElement;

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
  const date = new Date(time.dateTime);
  if (time.classList.contains("clock")) {
    time.title = time.textContent;
    time.textContent = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  } else {
    time.title = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  }
}

// Puts in what only the browser knows: its time zone, and the daemon's URL on this side of any proxy.
function localize(main) {
  main.querySelectorAll("time").forEach(showLocalTime);
  const homeUrl = document.querySelector(".brand").href;
  for (const ownUrl of main.querySelectorAll(".own-url")) {
    ownUrl.textContent = homeUrl.replace(/\/$/, "");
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

// A search has a field of several lines for the sake of pastes. Enter still sends it, and Shift-Enter breaks the line.
function submitOnEnter(textarea) {
  textarea.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      textarea.form.requestSubmit();
    }
  });
}

// A browser never sends the part after #, so the daemon cannot put it into the way back.
function keepFragmentForSignIn(nextField) {
  if (!location.hash || nextField.value.includes("#")) {
    return;
  }
  nextField.value += location.hash;
  const providerLink = nextField.form.querySelector("a.button");
  if (providerLink) {
    providerLink.search = new URLSearchParams({ next: nextField.value });
  }
}

// A page that came over plain http has no clipboard API. If copying fails, the text is at least selected.
async function copyText(button) {
  const source = document.getElementById(button.dataset.copies);
  getSelection().selectAllChildren(source);
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
  } else if (!document.execCommand("copy")) {
    return;
  }
  button.textContent = "Copied";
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

addEventListener("click", (event) => {
  if (event.target.matches("[data-copies]")) {
    copyText(event.target);
  }
});

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  localize(document.querySelector("main"));
  document.querySelectorAll("input[type=file]").forEach(prepareUploadForm);
  document.querySelectorAll(".paste textarea").forEach(submitOnEnter);
  document.querySelectorAll("#sign-in [name=next]").forEach(keepFragmentForSignIn);
});
