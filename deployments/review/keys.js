// A button with data-key is pressed by that key, unless someone is typing. Enter ends a note.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.name === "note") event.target.blur();
  if (event.target.matches("input, select, textarea") || event.repeat) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === event.key)?.click();
});
