package access

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// The document is checked by a library that knows nothing of Ingot, and then
// against what each of its routes really answers.
func TestTheOpenAPIDocumentMatchesTheRoutes(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	document, err := openapi3.NewLoader().LoadFromData([]byte(s.expect(http.StatusOK, "reader@lessee", "GET", "/ingot/v1/openapi.json", "")))
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	conforms := func(r route, content openapi3.Content, text string) bool {
		media := content.Get("application/json")
		if media == nil {
			return false
		}
		var value any
		if err = json.Unmarshal([]byte(text), &value); err == nil {
			err = media.Schema.Value.VisitJSON(value)
		}
		if err != nil {
			t.Errorf("%v: %.300v in %.300s", r, err, text)
		}
		return true
	}
	records, checked := s.populate("owner", "lessee"), 0
	for _, r := range s.routes() {
		path, body, _ := s.fit(r, records)
		status, reply := s.send("admin", r.method, path, body)
		operation := document.Paths.Value(r.path).GetOperation(r.method)
		response := operation.Responses.Value(strconv.Itoa(status))
		if ok := operation.Responses.Value("200"); ok != nil && strings.HasPrefix(r.path, "/ingot/") && len(ok.Value.Content) == 0 {
			t.Errorf("the reply of %v has no schema", r)
		}
		switch {
		case status == http.StatusMethodNotAllowed || strings.Contains(reply, "The resource could not be found"):
			t.Errorf("%v is not served: %s", r, reply)
		case status >= http.StatusBadRequest:
			conforms(r, operation.Responses.Default().Value.Content, reply)
		case response == nil:
			t.Errorf("%v answers %d, which the document does not list", r, status)
		case conforms(r, response.Value.Content, reply):
			if checked++; operation.RequestBody != nil {
				conforms(r, operation.RequestBody.Value.Content, body)
			}
		}
		if r.method == http.MethodDelete && strings.HasSuffix(r.path, "{ident}") {
			records = s.populate("owner", "lessee")
		}
	}
	if checked < 40 {
		t.Errorf("only %d replies were checked", checked)
	}
}
