package web

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func request(method, path string, header ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	if header != nil {
		r.Header.Set(header[0], header[1])
	}
	Mount(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })).ServeHTTP(w, r)
	return w
}

func TestWhoAnswers(t *testing.T) {
	const browser, java = "text/html,application/xhtml+xml,*/*;q=0.8", "text/html, image/gif, image/jpeg, */*; q=.2"
	for _, c := range []struct {
		method, path, accept string
		want                 int
	}{
		{"GET", "/ui/", "", http.StatusOK}, {"HEAD", "/ui/app.js", "", http.StatusOK}, {"POST", "/ui/", "", http.StatusMethodNotAllowed},
		{"GET", "/ui", "", http.StatusFound}, {"GET", "/", browser, http.StatusFound},
		{"GET", "/ui/absent.js", "", http.StatusNotFound}, {"GET", "/ui/../web.go", "", http.StatusNotFound}, {"GET", "/ui/.", "", http.StatusNotFound},
		{"GET", "/", java, http.StatusTeapot}, {"GET", "/", "", http.StatusTeapot}, {"GET", "/v1", browser, http.StatusTeapot}, {"GET", "/uid", "", http.StatusTeapot},
	} {
		if got := request(c.method, c.path, "Accept", c.accept).Code; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestEveryFileIsServedSafelyAndNeedsNothingElse(t *testing.T) {
	reference := regexp.MustCompile(`from '\./([^']+)'|(?:src|href)="([^"#]+)"`)
	forbidden := regexp.MustCompile(`https?://\S*|innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|@import`)
	files, _ := fs.ReadDir(static, "static")
	if len(files) < 10 {
		t.Fatalf("only %d files", len(files))
	}
	for _, file := range files {
		w := request("GET", "/ui/"+file.Name())
		if h := w.Header(); w.Code != http.StatusOK || h.Get("Content-Type") == "" || !strings.Contains(h.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d %v", file.Name(), w.Code, h)
		}
		if again := request("GET", "/ui/"+file.Name(), "If-None-Match", w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s is sent again: %d", file.Name(), again.Code)
		}
		if found := forbidden.FindString(strings.ReplaceAll(w.Body.String(), "http://www.w3.org/2000/svg", "")); found != "" {
			t.Errorf("%s has %s", file.Name(), found)
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			if name := match[1] + match[2]; request("GET", "/ui/"+name).Code != http.StatusOK {
				t.Errorf("%s needs %s", file.Name(), name)
			}
		}
	}
}

func TestTheDiagramHasEveryStateInItsMode(t *testing.T) {
	table := request("GET", "/ui/states.js").Body.String()
	for _, state := range lifecycle.States() {
		mode := "rest"
		switch {
		case state.Failed():
			mode = "failed"
		case state.Held():
			mode = "held"
		case state.Passing():
			mode = "(running|waiting)"
		}
		if !regexp.MustCompile(mode + ": '" + string(state) + "'").MatchString(table) {
			t.Errorf("states.js lacks %s: %q", mode, state)
		}
	}
}
