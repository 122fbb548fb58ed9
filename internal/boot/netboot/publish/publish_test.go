package publish

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const node = "1be26c0b-03f2-4d2e-ae87-c02d7f33c123"

func publish(t *testing.T, p driver.Publisher, name, content string) string {
	t.Helper()
	url, err := p.Publish(t.Context(), node, name, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return url
}

// ask goes to a Folder of its own, as a request after a restart does.
func ask(dir, method, url, byteRange string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	request.Header.Set("Range", byteRange)
	(&Folder{Dir: dir}).ServeHTTP(reply, request)
	return reply
}

func TestAFileIsThereUntilReplacedOrWithdrawn(t *testing.T) {
	f := &Folder{Dir: t.TempDir(), BaseURL: "http://ingot.test/"}
	old, url := publish(t, f, "bios 2.bin", "old"), publish(t, f, "bios 2.bin", "firmware")
	if !strings.HasSuffix(url, "/bios%202.bin") {
		t.Errorf("the URL is %s", url)
	}
	if r := ask(f.Dir, http.MethodGet, url, "bytes=4-"); r.Code != 206 || r.Body.String() != "ware" {
		t.Errorf("a range: %d %q", r.Code, r.Body)
	}
	if r := ask(f.Dir, http.MethodHead, url, ""); r.Code != 200 || r.Header().Get("Content-Length") != "8" {
		t.Errorf("HEAD: %d %v", r.Code, r.Header())
	}
	for _, wrong := range []string{old, driver.ConcealKeys(url), "/files/" + node + "/./bios%202.bin", "/files/" + node + "/", "/files/../../x"} {
		if r := ask(f.Dir, http.MethodGet, wrong, ""); r.Code != 404 {
			t.Errorf("%s: %d", wrong, r.Code)
		}
	}
	if err := f.Withdraw(t.Context(), node, "bios 2.bin"); err != nil || ask(f.Dir, http.MethodGet, url, "").Code != 404 {
		t.Errorf("still there: %v", err)
	}
}

func TestFailuresAndLeftoversLeaveNothing(t *testing.T) {
	f := &Folder{Dir: t.TempDir(), BaseURL: "http://ingot.test"}
	publish(t, f, "forgotten", "x")
	if err := os.Chtimes(filepath.Join(f.Dir, node, "forgotten"), time.Time{}, time.Now().Add(-2*keepFor)); err != nil {
		t.Fatal(err)
	}
	broken := func(io.Writer) error { return io.ErrUnexpectedEOF }
	if _, err := f.Publish(t.Context(), node, "a", broken); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failed write: %v", err)
	}
	if left, _ := os.ReadDir(filepath.Join(f.Dir, node)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	if _, err := f.Publish(t.Context(), node, "../a", broken); !errors.Is(err, model.Invalid) {
		t.Errorf("a path: %v", err)
	}
	if _, err := (&Folder{Dir: f.Dir}).Publish(t.Context(), node, "a", broken); !errors.Is(err, model.Invalid) {
		t.Errorf("no address: %v", err)
	}
}
