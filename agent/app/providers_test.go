package app_test

import (
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/core/provider"
	"github.com/dshfs/dshfs/sessionlog"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// talk is a session whose model can change between turns.
type talk struct {
	*testing.T
	launch   app.Launch
	session  *app.Session
	warnings []string
}

func newTalk(t *testing.T) *talk {
	k := &talk{T: t}
	k.launch = app.Launch{
		Selection: config.Selection{Home: t.TempDir(), Profile: config.DefaultProfile}, Dir: t.TempDir(), Env: config.Env{},
		Warn: func(text string) { k.warnings = append(k.warnings, text) },
	}
	nobody := Start(t, func(*Request) Reply {
		t.Error("a request went to a provider that was not chosen")
		return Error(http.StatusBadRequest, "not chosen")
	})
	for _, p := range provider.All {
		k.launch.Env[p.Variable+"_BASE_URL"] = nobody.URL
	}
	k.write(filepath.Join(k.launch.Dir, "a.txt"), "alpha\n")
	t.Cleanup(k.close)
	return k
}

func (k *talk) must(err error) {
	k.Helper()
	if err != nil {
		k.Fatal(err)
	}
}

func (k *talk) write(path, content string) { k.must(os.WriteFile(path, []byte(content), 0o600)) }

// close also checks that every request rebuilds from the log.
func (k *talk) close() {
	if k.session == nil {
		return
	}
	k.launch.Resume = k.session.Log.Path()
	k.must(k.session.Close())
	k.session = nil
	snap, err := sessionlog.Load(k.launch.Resume)
	k.must(err)
	k.must(inspect.Requests(snap, func(r inspect.Request) error {
		if !r.Proven {
			return fmt.Errorf("the request of %+v is not proven", r.Position)
		}
		return nil
	}))
}

// serve makes a model the session's, on a server of its own. row is more settings for the model.
func (k *talk) serve(model string, host Host, row string, replies ...Reply) *Server {
	k.close()
	server := Start(k.T, Steps(replies...))
	server.Host = host
	p, _, _ := provider.Split(model)
	k.launch.Env[p.Variable+"_BASE_URL"] = server.URL + "/v1"
	if p.Name == "gemini" {
		k.launch.Env["GEMINI_BASE_URL"] = server.URL
	}
	k.launch.Model, k.launch.Env[p.Variable+"_API_KEY"] = model, Key
	k.launch.Layer = fmt.Appendf(nil, "- {id: loop, config: {retry: {initialDelayMs: 1}}}\n- {id: model, config: {%s}}",
		strings.ReplaceAll(row, "URL", "URL: '"+server.URL+"/v1'"))
	return server
}

// say runs a turn, and returns its failure or its answer.
func (k *talk) say(text string) string {
	k.Helper()
	if k.session == nil {
		session, err := app.Start(&k.launch)
		if err != nil {
			return err.Error()
		}
		k.session = session
	}
	k.must(k.session.Submit(text))
	end, err := k.session.Run(k.Context())
	k.must(err)
	if err := app.Explain(end); err != nil {
		return err.Error()
	}
	history := k.session.Log.View().History
	return history[len(history)-1].Message.Text()
}

func (k *talk) expect(got any, pattern string) {
	k.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(fmt.Sprint(got)) {
		k.Errorf("got %.600q, want %s", fmt.Sprint(got), pattern)
	}
}

func (k *talk) summarise() {
	for fitter := range k.session.Hooks.Fitters.All() {
		k.must(fitter.Shrink(k.Context()))
	}
}

const ownServer = "api: openai, baseURL, apiKeyEnv: DEEPSEEK_API_KEY"

// hosts has each protocol, and each server with rules of its own. replays says whether it wants reasoning back.
var hosts = []struct {
	model   string
	host    Host
	row     string
	replays bool
}{
	{"anthropic/claude-sonnet-5", "", "", true},
	{"anthropic/claude-haiku-4-5", "", "", true},
	{"openai/gpt-5.6-sol", "", "", true},
	{"openai/gpt-4.1", "", "", false},
	{"gemini/gemini-3.7-flash", "", "", true},
	{"gemini/gemini-2.5-flash", "", "", true},
	{"openrouter/anthropic/claude-sonnet-5", OpenRouter, "", true},
	{"groq/qwen/qwen3-32b", Groq, "", true},
	{"moonshot/kimi-k3", Kimi, "", true},
	{"ollama/qwen3", Ollama, "", true},
	{"deepseek-v4-pro", DeepSeek, "", true},
	{"gpt-5.5", OpenAI, ownServer, false},
	{"gemini-3.7-flash", Google, ownServer, true},
}

// skipIfShort is for the tests that start a dozen sessions or more.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many sessions")
	}
}

func thinking(r Reply) Reply {
	r.Reasoning = "Let me think about \"this\" for a while."
	return r
}

func read(path string) Reply { return Use("read", Args{"file_path": path}) }

var longAnswer = strings.Repeat("It says alpha. ", 100)

func TestConversationWithEachProvider(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, c := range hosts {
		t.Run(c.model, func(t *testing.T) {
			k := newTalk(t)
			first := thinking(Together(read("a.txt"), read("missing.txt")))
			first.Text = "Reading both."
			server := k.serve(c.model, c.host, c.row, first, thinking(Say(longAnswer)), Say("again"), Say("notes"), Say("still here"))
			k.expect(k.say("what is in a.txt?"), "^It says alpha")
			second := server.Requests()[1]
			k.expect(second.Results(), "alpha.*missing.txt")
			k.expect(second.Replayed > 0, fmt.Sprint(c.replays))

			// A new process goes on from the same cached prefix, with the model that the session had.
			k.close()
			if c.row == "" {
				k.launch.Model = ""
			}
			k.expect(k.say("and again?"), "^again$")
			requests := server.Requests()
			sent := requests[0].Tokens() + requests[1].Tokens() + requests[2].Tokens()
			cached := requests[0].Tokens() + requests[1].Tokens()
			if u := k.session.Log.View().Usage; c.host == DeepSeek && strings.HasPrefix(c.model, "deepseek") {
				k.expect(requests[1].Cached+requests[2].Cached, fmt.Sprint(cached))
			} else if u.Sent() != sent || u.CacheRead != cached || u.Output != 3*OutputTokens {
				t.Errorf("the usage is %+v, want %d sent and %d of them cached", u, sent, cached)
			}
			k.summarise()
			k.expect(k.say("and now?"), "^still here$")
			k.expect(k.session.Log.View().History[0].Message.Text(), "notes")
		})
	}
}

func TestOneSessionGoesThroughEveryProvider(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	k := newTalk(t)
	for _, c := range append(hosts[len(hosts)/2:len(hosts):len(hosts)], hosts...) {
		server := k.serve(c.model, c.host, c.row, thinking(read("a.txt")), thinking(read("a.txt")), thinking(Say("done")))
		server.ChangeAccount() // a model that comes round again finds its old signatures refused
		k.expect(c.model+": "+k.say("read it"), ": done$")
	}
}

func TestFlawedRepliesDoNotWedgeASession(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, c := range hosts {
		t.Run(c.model, func(t *testing.T) {
			k := newTalk(t)
			broken := Together(Use("read", ""), Use("functions.read", "{}"), Use("read", `{"file_path": "a.t`), Use("read", "[1]"))
			cutOff := thinking(read("a.txt"))
			cutOff.Finish = "length"
			switch p, _, _ := provider.Split(c.model); p.Name {
			case "gemini":
				broken.Calls, cutOff.Finish = broken.Calls[:2], "MAX_TOKENS" // its calls are objects
			case "anthropic":
				cutOff.Finish = "max_tokens"
			case "openai":
				cutOff.Finish = "max_output_tokens"
			}
			broken.Text = "\n\n"
			k.serve(c.model, c.host, c.row, broken, Reply{Text: "half", Cut: true}, cutOff, Say("done"))
			k.expect(k.say("read it"), "^MAX_TOKENS")
			k.expect(k.say("go on"), "^done$")
		})
	}
}

func TestRefusedReasoningIsLeftOutOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []int{0, 2, 4, 6} {
		k := newTalk(t)
		server := k.serve(hosts[c].model, hosts[c].host, "",
			thinking(read("a.txt")), Say("one"), thinking(read("a.txt")), Say("two"))
		k.say("read it")
		server.ChangeAccount()
		k.expect(k.say("again"), "^two$")
		k.expect([]int{server.Requests()[2].Replayed, server.Requests()[3].Replayed}, `\[0 1\]`)
	}
}

func TestImagesReachEachAPI(t *testing.T) {
	t.Parallel()
	for _, c := range []int{0, 2, 4, 6} {
		k := newTalk(t)
		var encoded strings.Builder
		k.must(png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2))))
		k.write(filepath.Join(k.launch.Dir, "a.png"), encoded.String())
		server := k.serve(hosts[c].model, hosts[c].host, "",
			Together(Use("read_image", Args{"file_path": "a.png"}), read("a.txt")), Say("grey"))
		k.expect(k.say("look"), "^grey$")
		var images []string
		for _, m := range server.Requests()[1].Messages {
			images = append(images, m.Images...)
		}
		k.expect(images, `^\[data:image/png;base64,iVBOR\S+\]$`)
	}
}

func TestOverflowIsFollowedByASummary(t *testing.T) {
	t.Parallel()
	for _, model := range []string{"anthropic", "openai", "gemini"} {
		k := newTalk(t)
		server := k.serve(model, "", "", Say(longAnswer), Say("two"), Say("notes"), Say("three"))
		k.say("one")
		k.say("two")
		server.Window = server.Requests()[1].Tokens() + 300
		k.expect(k.say(strings.Repeat("three ", 250)), "^three$")
	}
}

func TestFailuresGiveTheProvidersReason(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	quota := "You exceeded your current quota, please check your plan and billing details."
	events := func(data string) Reply { return Reply{Raw: "data: " + data + "\n\n"} }
	for _, c := range []struct {
		model string
		reply Reply
		want  string
	}{
		{"anthropic", AnthropicError(529, "overloaded_error", "Overloaded"), "^SERVER: HTTP 529: Overloaded$"},
		{"anthropic", AnthropicError(400, "invalid_request_error", "Your credit balance is too low"), "^QUOTA"},
		{"anthropic", AnthropicError(404, "not_found_error", "model: claude-9"), "^HTTP_404.*claude-9"},
		{"anthropic", events(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), "^SERVER: Overloaded$"},
		{"anthropic", Reply{Text: "I", Finish: "refusal"}, "^REFUSAL"},
		{"openai", OpenAIError(429, "insufficient_quota", quota), "^QUOTA.*billing"},
		{"openai", events(`{"type":"error","code":"server_error","message":"It broke"}`), "^SERVER: It broke$"},
		{"openai", Reply{Text: "I", Finish: "content_filter"}, "^CONTENT_FILTER"},
		{"gemini", GoogleError(429, "RESOURCE_EXHAUSTED", quota, Args{"retryDelay": "90s"}), `^RATE_LIMIT.*retry after 90 s`},
		{"gemini", events(`{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}`), "^PROHIBITED_CONTENT"},
		{"gemini", Reply{Finish: "MALFORMED_FUNCTION_CALL"}, "^BROKEN_TOOL_CALL"},
		{"groq", Reply{Status: 400, Raw: `[{"error":{"code":400,"message":"in a list"}}]`}, "HTTP 400: in a list$"},
		{"openrouter", Reply{Status: 400, Raw: `{"error":{"message":"Provider returned error","code":400,` +
			`"metadata":{"raw":"{\"error\":{\"message\":\"tools.0: too deep\"}}"}}}`}, "Provider returned error: tools.0: too deep$"},
		{"openrouter", events(`{"error":{"code":402,"message":"Out of credits"},"choices":[{"finish_reason":"error"}]}`),
			"^QUOTA: Out of"},
		{"xai", Reply{Status: 400, Raw: `{"code":"x","error":"This model's maximum prompt length is 131072"}`},
			"^CONTEXT_WINDOW.*131072"},
		{"dashscope", Error(400, "Range of input length should be [1, 129024]"), "^CONTEXT_WINDOW"},
		{"moonshot", Error(400, "Invalid request: Your request exceeded model token limit: 262144"), "^CONTEXT_WINDOW"},
		{"zai", Error(400, "Prompt exceeds max length"), "^CONTEXT_WINDOW"},
		{"zai", Reply{Finish: "model_context_window_exceeded"}, "^CONTEXT_WINDOW"},
		{"groq", Say("I will look.<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"read\">"), "^BROKEN_TOOL_CALL.*did not run.*DSML"},
		{"groq", Say("<tool_call>\n{\"name\": \"read\"}</tool_call>"), "^BROKEN_TOOL_CALL"},
		{"groq", Say("<function=read>\n<parameter=file_path>"), "^BROKEN_TOOL_CALL"},
		{"groq", Say("It writes `<｜DSML｜invoke>`, or <tool_call> tags:\n```\n<tool_call>{}\n```"), "^It writes"},
	} {
		k := newTalk(t)
		host := map[bool]Host{true: OpenRouter, false: Groq}[c.model == "openrouter"]
		k.serve(c.model, host, "", c.reply, c.reply, c.reply, c.reply, c.reply, c.reply)
		k.expect(k.say("hello"), c.want)
	}
}

func TestOllamaDropsNothingUnseen(t *testing.T) {
	t.Parallel()
	k := newTalk(t)
	server := k.serve("ollama/qwen3", Ollama, "", Say("one"), Say("from half the request"), Say("notes"), Say("from half again"))
	server.Window = 8192
	k.expect(k.say("hello"), "^one$")
	k.expect(k.warnings, "window of 8192 tokens.*OLLAMA_CONTEXT_LENGTH=32000")
	k.expect(k.say(strings.Repeat("word ", 8000)), "^CONTEXT_WINDOW_EXCEEDED.*dropped.*OLLAMA_CONTEXT_LENGTH")
	k.expect(k.session.Log.View().Context.ContextWindow, "^8192$")
}

func TestCost(t *testing.T) {
	t.Parallel()
	k := newTalk(t)
	server := k.serve("anthropic/claude-sonnet-5", "", "", Say("one"), Say("two"))
	k.say("one")
	k.say("two")
	// $2 for input, $2.50 to write to the cache, $0.20 to read it and $10 for output; three tokens of each request are plain input.
	first, second := server.Requests()[0].Tokens(), server.Requests()[1].Tokens()
	want := 6*2000 + (second-6)*2500 + first*200 + 2*OutputTokens*10_000
	k.expect(k.session.Log.View().Usage.Cost, fmt.Sprintf("^%d$", want))

	k.serve("openrouter/some/model", OpenRouter, "", Say("three"))
	k.say("three")
	k.expect(inspect.Money(k.session.Log.View().Usage), fmt.Sprintf(`^\$%.4f$`, float64(want)/1e9+OpenRouterCost))
	k.serve("anthropic/claude-9", "", "", Say("four"))
	k.say("four")
	k.expect(inspect.Money(k.session.Log.View().Usage), `^\$0.0\d+ and \d+ tokens of unknown price$`)
}

func TestAKeyGoesOnlyToItsOwnProvider(t *testing.T) {
	t.Parallel()
	k := newTalk(t)
	k.serve("anthropic", "", "apiKeyEnv: MY_DEEPSEEK", Say("one"))
	k.launch.Env["MY_DEEPSEEK"] = "sk-for-deepseek-alone"
	k.expect(k.say("hello"), "^one$")

	// The row's server gets a name with a slash as it is, and none of that provider's key.
	server := k.serve("anthropic/claude", Ollama, "api: openai, baseURL", Say("two"))
	k.expect(k.say("hello"), "^two$")
	k.expect(server.Requests()[0].Model, "^anthropic/claude$")
	if header := fmt.Sprint(server.Requests()[0].Header); strings.Contains(header, Key) {
		t.Error(header)
	}
}

func TestACorrectedKeyIsUsedAtOnce(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"deepseek", "anthropic", "openai", "gemini"} {
		k := newTalk(t)
		k.serve(name, "", "", Say("in"))
		variable := strings.ToUpper(name) + "_API_KEY"
		k.launch.Env[variable] = "sk-mistyped-0123456789"
		k.expect(k.say("hello"), "^AUTH.*the key is the "+variable+" in the environment")
		k.write(filepath.Join(k.launch.Dir, ".env"), variable+"="+Key) // it might be a stranger's
		k.expect(k.say("hello"), "^AUTH")
		k.write(filepath.Join(k.launch.Home, ".env"), variable+"="+Key)
		k.expect(k.say("hello "+Key), "^in$")
		k.expect(k.warnings, "now using the "+variable)
	}
}

func TestChoosingAModel(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ model, row, want string }{
		{"ollama", "", "say which model"},
		{"anthropic/claude-sonnet-5", "reasoningEffort: minimal", "must be off or one of low, medium"},
		{"m", "api: anthropic", "needs a baseURL"},
		{"m", "api: claude", "api must be one of"},
	} {
		k := newTalk(t)
		k.serve(c.model, "", c.row)
		k.expect(k.say("hello"), c.want)
	}

	// A key in the environment chooses no provider, and one that dsh has saved does.
	k := newTalk(t)
	k.serve("gemini", "", "", Say("from Gemini"))
	k.launch.Model = ""
	k.expect(k.say("hello"), "^MISSING_CREDENTIAL.*DEEPSEEK_API_KEY.*--model gemini$")
	k.must(config.SaveKey("GEMINI_API_KEY", Key, k.launch.Home))
	k.expect(k.say("hello"), "^from Gemini$")
}

func TestASmallModelGetsTheTaskLastAndNothingThatItCannotUse(t *testing.T) {
	t.Parallel()
	k := newTalk(t)
	k.launch.Preset = "lean"
	server := k.serve("ollama/qwen3", Ollama, "", Say("done"))
	k.say("the task")
	first := server.Requests()[0]
	k.expect(len(first.Messages), "^2$")
	k.expect(first.Told(), "^Working directory.*Date.*\n\nthe task$")
	k.expect(first.ToolNames(), `^\[bash edit read write\]$`)
	if body := string(first.Body); strings.Contains(body, "sandbox_permissions") || strings.Contains(body, "justification") {
		t.Error("an approval is on offer, and nobody could give it")
	}
}
