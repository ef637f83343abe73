//go:build linux

package browsertest

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// Keys types into the page. Each key's text is sent with its keydown event, as from a real keyboard, so that a handler
// which cancels the event also cancels the text: Enter must send a message without adding a line to it.
func (p Page) Keys(keys string) {
	p.T.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{events[0], events[len(events)-1]} {
			if _, err := chromedp.Call(p.Ctx, input.DispatchKeyEvent, *event); err != nil {
				p.T.Fatal(err)
			}
		}
	}
}

// Press moves the focus to the first control that has this text, and presses Enter.
func (p Page) Press(label string) {
	p.T.Helper()
	p.Until(fmt.Sprintf(`[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button:enabled")]
		.some(e => e.innerText.replace(/\s+/g, " ").includes(%q) && (e.focus(), document.activeElement === e))`, label))
	p.Keys("\r")
}

// Confirm presses a button, and then the button with the same label in the dialog that opens.
func (p Page) Confirm(label string) {
	p.T.Helper()
	p.Press(label)
	p.Until(`document.querySelector("dialog[open]")`)
	p.Press(label)
}

// Fill types into the field that has this label.
func (p Page) Fill(label, keys string) {
	p.T.Helper()
	p.Until(fmt.Sprintf(`[...document.querySelectorAll('[aria-label=%q]')]
		.some(e => (e.focus(), document.activeElement === e))`, label))
	p.Keys(keys)
}

// Choose picks a value in the select element that has this label, and waits until the page shows it as chosen.
func (p Page) Choose(label, value string) {
	p.T.Helper()
	picker := fmt.Sprintf(`document.querySelector('select[aria-label=%q]:enabled')`, label)
	p.Until(fmt.Sprintf(`[%s].some(e => e && (e.value = %q, e.dispatchEvent(new Event("change"))))`, picker, value))
	p.Until(fmt.Sprintf("%s.value === %q", picker, value))
}

// Click presses the mouse at a point. The second click of a double click has the count 2.
func (p Page) Click(x, y float64, count int64) {
	p.T.Helper()
	p.Do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(int(count))))
}
