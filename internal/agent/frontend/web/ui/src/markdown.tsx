// Markdown becomes elements, never HTML, so whatever a model writes stays text. Images are links, since loading one could leak.
import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChildren, h } from "preact";
import { Diff } from "./diff";
import { visible } from "./format";

/** Nesting that no real text has, or a huge line. Either could overflow the lexer's stack, or take it quadratic time. */
const tooComplex = /^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){32}|^.{8000}/m;

export const Markdown = ({ text }: { text: string }) => (
  <div class="markdown">{tooComplex.test(text) ? <pre>{visible(text)}</pre> : all(Lexer.lex(text, { gfm: true, breaks: true }))}</div>
);

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };
const all = (tokens: Token[]): ComponentChildren => tokens.map((token) => one(token as MarkedToken));

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return token.lang === "diff" ? <Diff text={token.text} /> : <pre>{visible(token.text)}</pre>;
    case "codespan":
      return <code>{visible(token.text)}</code>;
    case "list": {
      const items = token.items.map((item) => h("li", null, all(item.tokens)));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table": {
      const row = (tag: string, cells: typeof token.header) => h("tr", null, ...cells.map((cell) => h(tag, null, all(cell.tokens))));
      return (
        <table>
          <thead>{row("th", token.header)}</thead>
          <tbody>{token.rows.map((cells) => row("td", cells))}</tbody>
        </table>
      );
    }
    case "link":
    case "image":
      if (!/^https?:\/\//i.test(token.href)) return [all(token.tokens), ` (${token.href})`];
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noopener noreferrer">
          {token.text ? all(token.tokens) : token.href}
        </a>
      );
    case "text":
      return token.tokens ? all(token.tokens) : visible(token.text.replace(/&(#?\w+);/g, (raw, name) => entities[name] ?? raw));
    case "escape":
      return token.text;
    case "space":
    case "def":
      return null;
    default:
      return visible(token.raw);
  }
}
