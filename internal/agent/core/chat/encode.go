package chat

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// encodingVersion changes whenever the same log would give other bytes.
const encodingVersion = 3

// Encoder builds request bodies, and keeps what it has encoded. Each body is the
// last one plus the new messages, which is what a provider's prompt cache needs.
type Encoder struct {
	Dialect     string
	ReplayFrom  int // see model.Receipt
	Attachments sessionlog.Attachments

	api      api
	preamble *sessionlog.Preamble
	cursor   sessionlog.Cursor
	open     []byte      // the body without its closing brackets; only ever appended to
	digest   hash.Cloner // of open
	chain    sessionlog.Chain
	tokens   int  // estimated
	empty    bool // no item yet
	replayed int  // the latest event whose replay went into open, or 0

	// unsent holds the user's messages and the notices since the last reply, in a dialect that sends them as one
	// message; see (*Encoder).joined.
	unsent []*sessionlog.Message

	// The results of one reply's calls are written together, once none is awaited.
	awaited []awaitedCall
	results []result
	images  []image
}

type awaitedCall struct{ loggedID, id, name string }

// Encode implements part of model.Client. It refuses a history that no server would accept.
func (e *Encoder) Encode(preamble *sessionlog.Preamble, history []sessionlog.Entry) (model.Body, error) {
	if err := e.catchUp(preamble, history); err != nil {
		e.preamble = nil
		return model.Body{}, err
	}
	closing, err := e.encodeItems(e.joined())
	if err != nil {
		return model.Body{}, err
	}
	closing = append(closing, "]}"...)
	digest, err := e.digest.Clone()
	if err != nil {
		return model.Body{}, err
	}
	digest.Write(closing)
	return model.Body{
		Parts: [][]byte{slices.Clip(e.open), closing}, Preamble: e.preamble, Chain: e.chain, Tokens: e.tokens,
		Receipt: model.Receipt{
			Version: encodingVersion, Dialect: e.Dialect, ReplayFrom: e.ReplayFrom,
			Bytes: len(e.open) + len(closing), SHA256: hex.EncodeToString(digest.Sum(nil)),
		},
	}, nil
}

// dropReplay leaves what the latest body replayed out of all later ones.
func (e *Encoder) dropReplay() {
	e.ReplayFrom = e.replayed + 1
	e.preamble = nil // so that the next body is encoded from the start
}

func (e *Encoder) catchUp(preamble *sessionlog.Preamble, history []sessionlog.Entry) error {
	if preamble == nil {
		return sessionlog.Fail(model.Invariant, "no request header is logged")
	}
	fresh, restarted := e.cursor.Advance(history)
	if restarted || preamble != e.preamble {
		if err := e.start(preamble, history); err != nil {
			return err
		}
		fresh = history
	}
	for _, entry := range fresh {
		if err := e.add(entry); err != nil {
			return err
		}
	}
	if len(e.awaited) > 0 {
		return sessionlog.Fail(model.Invariant, "call %s has no result", e.awaited[0].loggedID)
	}
	return nil
}

func (e *Encoder) start(p *sessionlog.Preamble, history []sessionlog.Entry) error {
	*e = Encoder{
		Dialect: e.Dialect, ReplayFrom: e.ReplayFrom, Attachments: e.Attachments, cursor: e.cursor,
		api: apiOf(e.Dialect), preamble: p, digest: sha256.New().(hash.Cloner), tokens: p.Estimate(), empty: true,
	}
	var cacheKey string
	if len(history) > 0 {
		sum := sha256.Sum256([]byte(history[0].Message.ID))
		cacheKey = hex.EncodeToString(sum[:16])
	}
	if e.Dialect != DeepSeek {
		p = portable(p)
	}
	settings, list, first := e.api.head(p, cacheKey)
	head, err := sessionlog.Marshal(settings)
	if err != nil {
		return err
	}
	e.write(fmt.Appendf(head[:len(head)-1], `,%q:[`, list))
	return e.writeItems(first)
}

func (e *Encoder) add(entry sessionlog.Entry) error {
	e.chain = e.chain.Next(entry.Seq)
	e.tokens += entry.Tokens
	switch m := entry.Message; {
	case m.Role == "assistant" && len(m.Content) == 0:
		return nil
	case m.Source.Kind == sessionlog.FromTool:
		return e.addResult(entry)
	case len(e.awaited) > 0:
		return sessionlog.Fail(model.Invariant,
			"event %d comes between call %s and its result", entry.Seq, e.awaited[0].loggedID)
	case m.Role == "assistant":
		items := append(e.joined(), e.api.reply(e.preamble.Config, e.pastBlocks(entry))...)
		e.unsent = nil
		return e.writeItems(items)
	case e.Dialect == OpenAI:
		e.unsent = append(e.unsent, m)
		return nil
	default:
		return e.writeItems(e.api.user(m.Role, m.Text(), e.imagesIn(m.Content)))
	}
}

// joined makes one message of those since the last reply, with the user's own words after the notices. A small model
// answers whatever came last, such as today's date, and some chat templates refuse two user messages in a row.
func (e *Encoder) joined() []any {
	if e.unsent == nil {
		return nil
	}
	var notices, requests []string
	var images []image
	for _, m := range e.unsent {
		if m.Source.Kind == sessionlog.FromPlugin && m.Source.Plugin != model.AsideSource {
			notices = append(notices, m.Text())
		} else {
			requests = append(requests, m.Text())
		}
		images = append(images, e.imagesIn(m.Content)...)
	}
	return e.api.user("user", strings.Join(append(notices, requests...), "\n\n"), images)
}

func (e *Encoder) addResult(entry sessionlog.Entry) error {
	m := entry.Message
	at := slices.IndexFunc(e.awaited, func(call awaitedCall) bool { return call.loggedID == m.Source.CallID })
	if at < 0 {
		return sessionlog.Fail(model.Invariant, "event %d answers no call", entry.Seq)
	}
	failed := len(m.Content) > 0 && m.Content[0].IsError
	e.results = append(e.results, result{e.awaited[at].id, e.awaited[at].name, cmp.Or(m.Text(), "(no output)"), failed})
	e.images = append(e.images, e.imagesIn(m.Content)...)
	e.awaited = slices.Delete(e.awaited, at, at+1)
	if len(e.awaited) > 0 {
		return nil
	}
	items := e.api.results(e.results, e.images)
	e.results, e.images = nil, nil
	return e.writeItems(items)
}

// pastBlocks makes a reply fit to send back. Servers check history, so one flaw in it would fail every later request.
func (e *Encoder) pastBlocks(entry sessionlog.Entry) (blocks []pastBlock) {
	source := entry.Message.Source
	config := e.preamble.Config
	own := source.Provider == config.Provider && source.Model == config.Model
	for i, logged := range entry.Message.Content {
		b := pastBlock{Block: logged, own: own}
		if own && b.Replay != nil && entry.Seq >= e.ReplayFrom {
			if err := json.Unmarshal(b.Replay, &b.replay); err == nil {
				e.replayed = max(e.replayed, entry.Seq)
			}
		}
		if b.Type == sessionlog.CallBlock {
			b.Name = validName(b.Name)
			b.Arguments = validArguments(b.Arguments)
			if !own {
				// Another provider's ids are replaced: Kimi's have dots, which Anthropic refuses, and Mistral takes
				// only nine letters and digits.
				b.ID = fmt.Sprintf("c%05xn%02x", entry.Seq, i)
			}
			e.awaited = append(e.awaited, awaitedCall{logged.ID, b.ID, b.Name})
		}
		blocks = append(blocks, b)
	}
	return blocks
}

// validName turns a name that the model made up, such as "functions.read", into one that servers accept in history.
func validName(name string) string {
	const maxName = 64
	name = strings.Map(func(r rune) rune {
		if r == '-' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
	return name[:min(len(name), maxName)]
}

// validArguments returns a JSON object. If the model wrote something else, it still sees what that was.
func validArguments(arguments string) string {
	trimmed := strings.TrimSpace(arguments)
	if trimmed == "" {
		return "{}"
	}
	if trimmed[0] == '{' && json.Valid([]byte(trimmed)) {
		return arguments
	}
	wrapped, _ := sessionlog.Marshal(object{"invalid_json": arguments}) // a string always encodes
	return string(wrapped)
}

func (e *Encoder) imagesIn(blocks []sessionlog.Block) (images []image) {
	for _, block := range blocks {
		images = append(images, e.imagesIn(block.Content)...)
		if block.Type != sessionlog.ImageBlock || !e.preamble.Config.Vision {
			continue
		}
		if content, about, kept := e.Attachments.Get(block); kept {
			images = append(images, image{
				caption: "The image " + about.Name + ":", mediaType: about.MediaType,
				base64: base64.StdEncoding.EncodeToString(content),
			})
		} else {
			images = append(images, image{caption: "The image " + about.Name + " is no longer kept."})
		}
	}
	return images
}

func (e *Encoder) writeItems(items []any) error {
	encoded, err := e.encodeItems(items)
	e.empty = e.empty && len(items) == 0
	e.write(encoded)
	return err
}

// encodeItems encodes items that are to follow open.
func (e *Encoder) encodeItems(items []any) (list []byte, _ error) {
	for i, item := range items {
		encoded, err := sessionlog.Marshal(item)
		if err != nil {
			return nil, err
		}
		if i > 0 || !e.empty {
			list = append(list, ',')
		}
		list = append(list, encoded...)
	}
	return list, nil
}

func (e *Encoder) write(part []byte) {
	e.open = append(e.open, part...)
	e.digest.Write(part)
}
