package chat

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/dshfs/dshfs/sessionlog"
)

// Dialects name the wire formats, in the settings and in the log.
const (
	// OpenAI is chat completions with only what every compatible server knows.
	OpenAI = "openai"
	// DeepSeek is chat completions with a thinking switch, and with reasoning on every message of the model's.
	DeepSeek = "deepseek"
	// OpenRouter is chat completions with its own settings for reasoning and caching.
	OpenRouter = "openrouter"
	Responses  = "openai-responses"
	Anthropic  = "anthropic"
	Gemini     = "gemini"
)

// Dialects lists them all.
var Dialects = []string{DeepSeek, OpenAI, Responses, Anthropic, Gemini, OpenRouter}

// api is what differs between wire formats. A request is some settings and then one
// list, and the methods that return []any give the items that they add to that list.
type api interface {
	address(base *url.URL, model string) *url.URL
	authorize(header http.Header, key string)

	// head gives the settings, the list's name and its first items. cacheKey is the same for a conversation's requests.
	head(p *sessionlog.Preamble, cacheKey string) (settings any, list string, first []any)
	user(role, text string, images []image) []any
	reply(config sessionlog.ModelConfig, blocks []pastBlock) []any
	// results answers all the calls of a reply.
	results(results []result, images []image) []any

	// decode passes one event of the response on to the assembler.
	decode(a *assembler, data []byte) error
}

func apiOf(dialect string) api {
	switch dialect {
	case Responses:
		return responses{}
	case Anthropic:
		return messages{}
	case Gemini:
		return gemini{}
	}
	return completions{dialect}
}

// object is a JSON object. Its keys are written in order, so the same history gives the same bytes.
type object = map[string]any

// optional sets a field unless the value is zero.
func optional[T comparable](o object, name string, value T) {
	var zero T
	if value != zero {
		o[name] = value
	}
}

// pastBlock is a part of an earlier reply, made fit to send back; see (*Encoder).pastBlocks.
type pastBlock struct {
	sessionlog.Block
	own    bool                       // the model that is being asked wrote it
	replay map[string]json.RawMessage // empty unless the model will accept it
}

// withReplay adds what the provider wants back, as it was given, to the block's wire form.
func (b pastBlock) withReplay(o object) object {
	for name, value := range b.replay {
		o[name] = value
	}
	return o
}

type result struct {
	id, name, text string
	failed         bool
}

// image comes after its caption. One that is no longer kept has only the caption.
type image struct{ caption, mediaType, base64 string }

func (i image) dataURL() string { return "data:" + i.mediaType + ";base64," + i.base64 }

// imageParts gives the captions and the images in the forms that an API has for them.
func imageParts(images []image, textPart func(string) any, imagePart func(image) any) (parts []any) {
	for _, i := range images {
		parts = append(parts, textPart(i.caption))
		if i.base64 != "" {
			parts = append(parts, imagePart(i))
		}
	}
	return parts
}

func bearer(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}
