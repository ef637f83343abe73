package websearch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// search asks a server on loopback, whose message has the content that is given for the query.
func search(t *testing.T, contentByQuery map[string]string, queries ...string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for query, content := range contentByQuery {
			if r.URL.Path == "/v1/messages" && r.Header.Get("X-Api-Key") == "key" && strings.Contains(string(body), "for: "+query) {
				fmt.Fprintf(w, `{"content":[%s]}`, content)
				return
			}
		}
		http.Error(w, "no such query", http.StatusBadRequest)
	}))
	defer server.Close()
	s := &Searcher{BaseURL: server.URL + "/v1", Timeout: time.Minute, Key: func() (string, error) { return "key", nil }}
	result, err := s.search(t.Context(), nil, arguments{queries})
	if err != nil {
		return err.Error()
	}
	return result.Text
}

func results(urls string) string {
	return `{"type":"web_search_tool_result","content":[{"url":"` + strings.ReplaceAll(urls, " ", `"},{"url":"`) + `"}]}`
}

func TestSourcesComeFromResultsAndSnippetsFromCitations(t *testing.T) {
	const content = `{"type":"web_search_tool_result","content":[{"url":"a","title":"A","page_age":"May"}]},` +
		`{"type":"text","citations":[{"url":"invented","cited_text":"no"},{"url":"a","cited_text":"yes"}]}`
	if got := search(t, map[string]string{"q": content}, "q"); got != `[{"url":"a","title":"A","date":"May","snippet":"yes"}]` {
		t.Error(got)
	}
}

func TestQueriesShareTheResults(t *testing.T) {
	got := search(t, map[string]string{"p": results("1 2 3 4 5 6 7 8"), "q": results("x 1 y")}, "p", "q")
	if urls := strings.NewReplacer(`{"url":"`, "", `","title":""}`, "").Replace(got); urls != "[1,x,2,3,y,4,5,6]" {
		t.Error(got)
	}
}

func TestFailures(t *testing.T) {
	contents := map[string]string{
		"good": results("a"), "prose": `{"type":"text"}`, "limited": `{"type":"web_search_tool_result","content":{"error_code":"too_many"}}`,
	}
	for queries, want := range map[string]string{
		"good,prose": "it made no search", "limited": "too_many", "unknown": "400 Bad Request: no such query",
		"good, ": "INVALID_ARGS", "good,good,good,good,good": "INVALID_ARGS",
	} {
		if got := search(t, contents, strings.Split(queries, ",")...); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", queries, got)
		}
	}
}
