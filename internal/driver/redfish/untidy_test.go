package redfish

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/bmctls"
)

func zipped(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		genuine := httptest.NewRecorder()
		next(genuine, req)
		maps.Copy(w.Header(), genuine.Header())
		w.Header().Del("Content-Length")
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(genuine.Code)
		packer := gzip.NewWriter(w)
		_, _ = packer.Write(genuine.Body.Bytes())
		_ = packer.Close()
	}
}

func TestRepliesInGzip(t *testing.T) {
	r := newRig(t, quick())
	for _, route := range []string{"GET /redfish/v1/", postSession, getSystem, postReset} {
		r.on(route, zipped(r.pass.ServeHTTP))
	}
	must(t, r.SetPower(t.Context(), r.target, driver.On))
	equal(t, r.machine.IsOn(), true)
	r.on(getSystem, zipped(answer(400, `{"error":{"message":"Not today."}}`)))
	fails(t, r.read(t, r.target), model.DeviceFailed, "Not today.")
	r.on(getSystem, zipped(answer(200, strings.Repeat(" ", maxReplyBytes+1))))
	fails(t, r.read(t, r.target), model.DeviceFailed, "larger than 8 MiB")
	r.on(getSystem, answer(200, gzipMagic+"cut short"))
	fails(t, r.read(t, r.target), model.DeviceFailed, "gzip")
}

type sample struct {
	Text    string         `json:",omitempty"`
	Count   int            `json:",omitempty"`
	Speed   float64        `json:",omitempty"`
	On      *bool          `json:",omitempty"`
	List    []int          `json:",omitempty"`
	Oem     model.Object   `json:",omitempty"`
	Inner   *sample        `json:",omitempty"`
	Named   map[string]int `json:",omitempty"`
	Members []string       `json:",omitempty"`
}

func TestValuesOfTheWrongType(t *testing.T) {
	for document, want := range map[string]string{
		`{"Speed": "", "Text": "a"}`:                           `{"Text":"a"}`,
		`{"Speed": "2400.5", "Count": " 8 ", "text": 1.50}`:    `{"Text":"1.50","Count":8,"Speed":2400.5}`,
		`{"Count": 16.0, "On": "True"}`:                        `{"Count":16,"On":true}`,
		`{"Count": 1.5, "On": "N/A", "Text": {}, "List": "x"}`: `{}`,
		`{"Inner": {"List": ["1", 2]}, "Named": {"a": "3"}}`:   `{"Inner":{"List":[1,2]},"Named":{"a":3}}`,
		`{"Inner": "", "Oem": [], "Members": ["a"]}`:           `{"Members":["a"]}`,
		`{"Members": {}}`:                                      "",
		`{"Inner": {"Members": [{}]}}`:                         "",
		`[]`:                                                   "",
	} {
		var v sample
		var got []byte
		if decode([]byte(document), &v) == nil {
			got, _ = json.Marshal(v)
		}
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", document, got, want)
		}
	}
}

// FuzzDecode holds that only a vital property makes an object fail.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"Inner": {"List": ["1", 2.0]}, "On": 3, "Oem": 1}`))
	f.Fuzz(func(t *testing.T, document []byte) {
		err := decode(document, &sample{})
		if err != nil && json.Valid(document) && document[0] == '{' && !strings.Contains(err.Error(), "has the wrong type") {
			t.Fatal(err)
		}
	})
}

func TestAnUntidyBMCIsInspected(t *testing.T) {
	r := newRig(t, quick())
	r.change("GET /redfish/v1/", object{"Vendor": 7, "Name": false})
	r.change(getSystem, object{"Processors": link("/cpus"), "SerialNumber": 12345, "MemorySummary": object{"TotalSystemMemoryGiB": "64"}})
	r.on("GET /cpus", answer(200, `{"Members": [{"@odata.id": "/cpu"}]}`))
	r.on("GET /cpu", answer(200, `{"Id": 1, "MaxSpeedMHz": "", "TotalThreads": "8", "Status": "OK"}`))
	found, err := inspectPart{part: part{r.Driver}}.Survey(t.Context(), r.target)
	must(t, err)
	inventory := found.Object("inventory")
	equal(t, inventory.Object("cpu").Text("count"), "8")
	equal(t, inventory.Object("memory").Text("physical_mb"), "65536")
	equal(t, inventory.Object("system_vendor").Text("serial_number"), "12345")

	r.change(getSystem, object{"PowerState": 1})
	fails(t, r.read(t, r.target), model.DeviceFailed, "PowerState has the wrong type")
}

func TestTheBMCsReasonForRefusingALogin(t *testing.T) {
	for _, body := range []string{
		`{"error": {"@Message.ExtendedInfo": [{"Message": "The account is locked for s3cr\"et-pw."}]}}`,
		`{"@Message.ExtendedInfo": [{"Message": "The account is locked."}]}`,
	} {
		r := newRig(t, quick())
		r.on(postSession, answer(401, body))
		r.on(getSystem, answer(401, body))
		for _, auth := range []string{"session", "basic"} {
			_, err := r.Sensors(t.Context(), r.with("redfish_auth_type", auth))
			fails(t, err, model.DeviceFailed, `says "The account is locked`)
			equal(t, errors.Is(err, driver.ErrLoginRefused), true)
		}
		same(t, []int{r.count(postSession), r.count(getSystem)}, 1, 1)
	}
}

func TestTheOnlyManagerAndChassisNeedNoLink(t *testing.T) {
	r := newRig(t, quick())
	counts := func() []int {
		firmware, err := firmwarePart{part{r.Driver}}.Firmware(t.Context(), r.target)
		must(t, err)
		sensors, err := r.Sensors(t.Context(), r.target)
		must(t, err)
		media, err := r.Media(t.Context(), r.target)
		must(t, err)
		lights, err := r.Indicators(t.Context(), r.target)
		must(t, err)
		return []int{len(firmware), len(sensors), len(media), len(lights)}
	}
	r.change("GET /redfish/v1/Chassis/1", object{"IndicatorLED": "Lit"})
	r.change(getSystem, object{"VirtualMedia": nil})
	linked := counts()
	r.change(getSystem, object{"VirtualMedia": nil, "Links": nil})
	same(t, counts(), linked...)

	// What another system may share is not taken for this one's.
	r.change("GET /redfish/v1/Systems", object{"Members": []object{link("/redfish/v1/Systems/1"), link("/redfish/v1/Systems/2")}})
	shared := counts()
	same(t, shared[1:3], 0, 0)
	equal(t, linked[1] > 0 && linked[2] > 0 && shared[3] < linked[3], true)
}

// oldTLS serves the rig's BMC with just one cipher, and a certificate that has
// a negative serial number and only a Common Name.
func (r *rig) oldTLS(t *testing.T) (target *driver.Target, caFile, fingerprint string) {
	caFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	out, err := exec.CommandContext(t.Context(), "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1",
		"-set_serial", "-5", "-out", caFile, "-keyout", keyFile).CombinedOutput()
	if err != nil {
		t.Fatalf("openssl: %v: %s", err, out)
	}
	out, err = exec.CommandContext(t.Context(), "openssl", "x509", "-in", caFile, "-noout", "-fingerprint", "-sha256").Output()
	must(t, err)
	pair, err := tls.LoadX509KeyPair(caFile, keyFile)
	must(t, err)
	server := httptest.NewUnstartedServer(r.front.Config.Handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return r.with("redfish_address", server.URL), caFile, string(bytes.TrimSpace(out))
}

func TestOldTLSIsUsableBySettingsThatTheErrorsName(t *testing.T) {
	r := newRig(t, quick())
	target, caFile, fingerprint := r.oldTLS(t)
	set := func(key, value string) error {
		target.Info = target.Info.With(key, value)
		return r.read(t, target)
	}
	fails(t, r.read(t, target), model.DeviceFailed, "name them in redfish_tls_ciphers")
	must(t, set("redfish_tls_ciphers", "AES256-GCM-SHA384"))

	_, digest, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(fingerprint, ":", "")), "=")
	fails(t, set("redfish_verify_ca", caFile), model.DeviceFailed, "redfish_tls_fingerprint to "+digest)
	must(t, set("redfish_tls_fingerprint", fingerprint))
	other := bmctls.Fingerprint(nil)
	must(t, set("redfish_tls_fingerprint", other+", "+digest))

	must(t, set("redfish_verify_ca", "false"))
	logins := r.count(postSession)
	fails(t, set("redfish_tls_fingerprint", other), model.DeviceFailed, "not the one in redfish_tls_fingerprint")
	equal(t, r.count(postSession), logins)
}
