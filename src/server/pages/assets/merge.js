// This part makes a page equal to a newer copy of it by changing only the nodes that differ. The others keep their
// scroll position, focus, selection and clicks.

// An element is the same as one in the other copy if it has the same key. Those with only a tag are paired in order.
function keyOf(element) {
  return `${element.tagName} ${element.id || element.dataset.key || ""}`;
}

// Whether a fold is open is the reader's choice.
function mergeAttributes(element, newer) {
  const names = new Set([...element.getAttributeNames(), ...newer.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = newer.getAttribute(name);
    if (value === null) {
      element.removeAttribute(name);
    } else if (value !== element.getAttribute(name)) {
      element.setAttribute(name, value);
    }
  }
}

// Maps each of the newer elements to its counterpart among `nodes`, and removes the elements that are nobody's.
function pairElements(nodes, newerNodes) {
  const unpairedByKey = new Map();
  for (const element of nodes.filter((node) => node instanceof Element).reverse()) {
    const key = keyOf(element);
    if (!unpairedByKey.has(key)) {
      unpairedByKey.set(key, []);
    }
    unpairedByKey.get(key).push(element);
  }

  const counterparts = new Map();
  for (const newer of newerNodes.filter((node) => node instanceof Element)) {
    counterparts.set(newer, unpairedByKey.get(keyOf(newer))?.pop());
  }
  for (const element of [...unpairedByKey.values()].flat()) {
    element.remove();
  }
  return counterparts;
}

// Removes a node, and returns the one that came after it.
function removeNode(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// Makes the children of `parent` that come after `lastKept` equal to `newerNodes`. With no `lastKept`, that is all.
function mergeChildren(parent, lastKept, newerNodes) {
  const firstMerged = () => (lastKept ? lastKept.nextSibling : parent.firstChild);
  const nodes = [];
  for (let node = firstMerged(); node; node = node.nextSibling) {
    nodes.push(node);
  }
  const counterparts = pairElements(nodes, newerNodes);

  let current = firstMerged();
  for (const newer of newerNodes) {
    const counterpart = counterparts.get(newer);
    if (newer instanceof Text && current instanceof Text) {
      if (current.data !== newer.data) {
        current.data = newer.data;
      }
      current = current.nextSibling;
    } else if (!counterpart) {
      parent.insertBefore(newer, current);
    } else {
      // An element that is moved loses its state, so the text before it gives way.
      while (current instanceof Text) {
        current = removeNode(current);
      }
      if (counterpart === current) {
        current = current.nextSibling;
      } else {
        parent.insertBefore(counterpart, current);
      }
      merge(counterpart, newer);
    }
  }
  while (current) {
    current = removeNode(current);
  }
}

// The newer copy of a growing list has only its latest rows, so the rows above those stay.
function mergeGrowingList(list, newer) {
  const rows = [...newer.children].filter((row) => !row.hasAttribute("data-context"));
  const firstRepeated = rows.length > 0 ? document.getElementById(rows[0].id) : null;
  mergeChildren(list, firstRepeated ? firstRepeated.previousSibling : list.lastChild, rows);
}

function merge(element, newer) {
  // A form holds what the reader has typed.
  if (element.isEqualNode(newer) || (element.tagName === "FORM" && newer.getAttribute("action") === element.getAttribute("action"))) {
    return;
  }
  const isGrowing = element.hasAttribute("data-grows");
  mergeAttributes(element, newer);
  if (isGrowing) {
    mergeGrowingList(element, newer);
  } else {
    mergeChildren(element, null, [...newer.childNodes]);
  }
}
