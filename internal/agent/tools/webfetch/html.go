package webfetch

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

var (
	skipped = strings.Fields("script style noscript template svg nav iframe select")
	blocks  = strings.Fields("p div br hr tr ul ol dl dt dd table " +
		"section article header footer main aside blockquote title figure")
	// starts are the elements that begin a line with Markdown's mark for them.
	starts = map[string]string{
		"h1": "# ", "h2": "## ", "h3": "### ", "h4": "#### ", "h5": "##### ", "h6": "###### ", "li": "- ",
	}
)

// htmlText returns what a reader of the page would see, with headings, lists, code and links marked as in Markdown.
func htmlText(page []byte, base *url.URL) (string, error) {
	root, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return "", err
	}
	r := renderer{base: base}
	r.children(root)
	return strings.TrimSpace(r.out.String()), nil
}

type renderer struct {
	base *url.URL
	out  strings.Builder
	// gap and mark are written before the next word, if there is one: a space or a newline,
	// and a heading's or an item's mark.
	gap, mark string
}

func (r *renderer) write(word string) {
	r.out.WriteString(r.gap + r.mark + word)
	r.gap, r.mark = "", ""
}

func (r *renderer) space() {
	if r.gap == "" {
		r.gap = " "
	}
}

func (r *renderer) children(n *html.Node) {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			r.text(child.Data)
		} else if child.Type == html.ElementNode && !slices.Contains(skipped, child.Data) {
			r.element(child)
		}
	}
}

func (r *renderer) text(text string) {
	if strings.TrimLeft(text, " \t\n") != text {
		r.space()
	}
	if words := strings.Fields(text); len(words) > 0 {
		r.write(strings.Join(words, " "))
	}
	if strings.TrimRight(text, " \t\n") != text {
		r.space()
	}
}

func (r *renderer) element(n *html.Node) {
	switch mark := starts[n.Data]; {
	case n.Data == "pre":
		r.gap = "\n"
		r.write("```\n" + strings.TrimRight(codeIn(n), "\n") + "\n```")
		r.gap = "\n"
	case mark != "":
		r.gap, r.mark = "\n", mark
		r.children(n)
		r.gap, r.mark = "\n", ""
	case slices.Contains(blocks, n.Data):
		r.gap = "\n"
		r.children(n)
		r.gap = "\n"
	case n.Data == "td" || n.Data == "th":
		if r.gap != "\n" {
			r.gap = " | "
		}
		r.children(n)
	default:
		before := r.out.Len()
		r.children(n)
		if target := r.target(n); target != "" && r.out.Len() > before {
			r.out.WriteString(" <" + target + ">")
		}
	}
}

// maxLink keeps a page of many short links under one long address from growing a thousandfold.
const maxLink = 300

// target returns where a link leads, unless that is on the same page.
func (r *renderer) target(n *html.Node) string {
	for _, a := range n.Attr {
		if n.Data != "a" || a.Key != "href" || strings.HasPrefix(a.Val, "#") {
			continue
		}
		to, err := r.base.Parse(a.Val)
		if err == nil && strings.HasPrefix(to.Scheme, "http") && len(to.String()) <= maxLink {
			return to.String()
		}
	}
	return ""
}

func codeIn(pre *html.Node) string {
	var code strings.Builder
	for n := range pre.Descendants() {
		if n.Type == html.TextNode {
			code.WriteString(n.Data)
		} else if n.Data == "br" {
			code.WriteString("\n")
		}
	}
	return code.String()
}
