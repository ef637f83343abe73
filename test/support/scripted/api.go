package scripted

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// api is one provider's protocol. Each shares no code with dsh's client.
type api struct {
	key   func(http.Header) string
	parse func(*Request) error // fills in Model and Messages, or says which rule is broken
	// stream sends a reply's events and, unless the reply is cut or hangs, those that end it.
	stream   func(r Reply, request *Request, send func(event Args))
	wrongKey func(key string) Reply
	tooLong  func(tokens, window int) Reply
	invalid  func(message string) Reply
}

func apiAt(r *http.Request) (_ api, found bool) {
	switch path := r.URL.Path; {
	case r.Method != http.MethodPost:
	case path == "/chat/completions" || path == "/v1/chat/completions":
		return chatAPI, true
	case path == "/v1/messages":
		return messagesAPI, true
	case path == "/v1/responses":
		return responsesAPI, true
	case strings.HasPrefix(path, "/v1beta/models/") && strings.HasSuffix(path, ":streamGenerateContent"):
		return geminiAPI, r.URL.RawQuery == "alt=sse"
	}
	return api{}, false
}

func bearer(header http.Header) string {
	return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

// decodeStrictly decodes one JSON value, and refuses a field that the API does not have.
func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if !utf8.Valid(text) || decoder.More() {
		return errors.New("the body is not one JSON value in UTF-8")
	}
	return nil
}

// sign stands for a provider's signature, which holds only for one text, model and account.
func (r *Request) sign(text string) string {
	sum := sha256.Sum256([]byte(r.account + "\n" + r.Model + "\n" + text))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// staleError is a refusal that a correct client meets too, after a change of account.
type staleError struct{ error }

func stale(format string, args ...any) error { return staleError{fmt.Errorf(format, args...)} }

func (r *Request) add(role, text string) *Message {
	r.Messages = append(r.Messages, Message{Role: role, Content: &text})
	return &r.Messages[len(r.Messages)-1]
}

func (r *Request) addTool(name string, schema map[string]any) error {
	if !toolName.MatchString(name) || schema["type"] != "object" || slices.Contains(r.ToolNames(), name) {
		return fmt.Errorf("the tool %q needs a valid, unique name and an object schema", name)
	}
	var t Tool
	t.Function.Name, t.Function.Parameters = name, schema
	r.Tools = append(r.Tools, t)
	return nil
}

// Tokens is the request's size, at four bytes a token.
func (r *Request) Tokens() int { return len(r.Body) / 4 }

// extends reports whether the request is an earlier one with more messages, which is when a cache serves it.
func (r *Request) extends(earlier *Request) bool {
	return r.Model == earlier.Model && bytes.HasPrefix(r.Body, bytes.TrimSuffix(earlier.Body, []byte("]}")))
}

// pieces cuts a text as a stream would.
func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), deltaRunes) {
		all = append(all, string(piece))
	}
	return all
}

// OutputTokens is what the APIs other than DeepSeek's report for every reply. It includes reasoningTokens.
const (
	OutputTokens    = 50
	reasoningTokens = 20
)

func (c Call) arguments() string {
	if literal, ok := c.Args.(string); ok {
		return literal
	}
	return mustJSON(c.Args)
}
