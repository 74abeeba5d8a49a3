// Opens the alarm that a link names, and prints one alarm without the other homes' data.

const one = selector => document.querySelector(selector), all = selector => [...document.querySelectorAll(selector)];

function reveal(fragment) {
  const card = document.getElementById(fragment.slice(1));
  if (!card?.matches(".alarm")) return;
  card.open = true;
  card.scrollIntoView();
}
reveal(location.hash);
addEventListener("hashchange", () => reveal(location.hash));
for (const link of all("a[href^='#alarm-']")) link.addEventListener("click", () => reveal(link.hash));

for (const button of all(".print")) button.addEventListener("click", () => {
  const card = button.closest(".alarm");
  card.classList.add("ordered");
  addEventListener("afterprint", () => card.classList.remove("ordered"), {once: true});
  print();
});
