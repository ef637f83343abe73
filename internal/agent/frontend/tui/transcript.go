package tui

import "github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"

// transcript is a scrolling list that draws only the visible items, so a long session costs no more than a short one.
type transcript struct {
	items    []viewmodel.Item
	drawn    map[int][]string // by index
	height   int
	renderer renderer
	top      *position // nil follows the end
}

// position is a line of an item.
type position struct{ item, line int }

func (t *transcript) update(items []viewmodel.Item) {
	for _, item := range items {
		if item.Index == len(t.items) {
			t.items = append(t.items, item)
		}
		t.items[item.Index] = item
		delete(t.drawn, item.Index)
	}
}

func (t *transcript) restyle(r renderer) {
	if r != t.renderer {
		t.renderer, t.drawn = r, nil
	}
}

func (t *transcript) lines(index int) []string {
	lines, ok := t.drawn[index]
	if !ok {
		lines = t.renderer.draw(t.items[index])
		if lines != nil {
			lines = append([]string{""}, lines...)
		}
		if t.drawn == nil {
			t.drawn = map[int][]string{}
		}
		t.drawn[index] = lines
	}
	return lines
}

// move returns the place that is so many lines further down.
func (t *transcript) move(from position, lines int) position {
	at := position{from.item, from.line + lines}
	for at.line < 0 && at.item > 0 {
		at.item--
		at.line += len(t.lines(at.item))
	}
	for at.item < len(t.items) && at.line >= len(t.lines(at.item)) {
		at.line -= len(t.lines(at.item))
		at.item++
	}
	return position{at.item, max(at.line, 0)}
}

// start returns the first line to show, and follows the end again once that is visible.
func (t *transcript) start() position {
	last := t.move(position{item: len(t.items)}, -t.height)
	if t.top != nil {
		if top := t.move(*t.top, 0); top.item < last.item || top.item == last.item && top.line < last.line {
			return top
		}
	}
	t.top = nil
	return last
}

func (t *transcript) scroll(lines int) { t.top = new(t.move(t.start(), lines)) }

func (t *transcript) window(height int) (lines []string) {
	t.height = height
	for at := t.start(); at.item < len(t.items) && len(lines) < height; at = (position{item: at.item + 1}) {
		rest := t.lines(at.item)[at.line:]
		lines = append(lines, rest[:min(len(rest), height-len(lines))]...)
	}
	return lines
}
