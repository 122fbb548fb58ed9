package redfish

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func TestOneLoginAndOneRequestAtATime(t *testing.T) {
	r := newRig(t, quick())
	var active atomic.Int32
	r.on(getSystem, func(w http.ResponseWriter, req *http.Request) {
		equal(t, active.Add(1), 1)
		genuine := httptest.NewRecorder()
		r.pass.ServeHTTP(genuine, req)
		active.Add(-1)
		answer(genuine.Code, genuine.Body.String())(w, req)
	})
	var calls sync.WaitGroup
	for range 40 {
		calls.Go(func() { equal(t, r.read(t, r.target), nil) })
	}
	calls.Wait()
	equal(t, r.count(postSession), 1)
	equal(t, r.bmc.Logins(), 1)
	must(t, r.Close())
	equal(t, r.bmc.Logins(), 0)
	if r.read(t, r.target) == nil || r.count(postSession) != 1 {
		t.Error("a closed driver still works")
	}
}

func TestIdleLoginIsDeleted(t *testing.T) {
	r := newRig(t, Options{IdleTimeout: time.Millisecond})
	deleted := make(chan struct{})
	r.on("DELETE /redfish/v1/SessionService/Sessions/1", func(w http.ResponseWriter, req *http.Request) {
		r.pass.ServeHTTP(w, req)
		close(deleted)
	})
	must(t, r.read(t, r.target))
	<-deleted
	equal(t, r.bmc.Logins(), 0)
	must(t, r.read(t, r.target))
}

func TestWrongPasswordIsNotHiddenByALogin(t *testing.T) {
	for _, auth := range []string{authAuto, authSession, authBasic} {
		r := newRig(t, Options{AuthType: auth})
		must(t, r.read(t, r.target))
		equal(t, r.bmc.Logins() == 0, auth == authBasic)
		before := r.count(postSession) + r.count("GET /redfish/v1/") + r.count(getSystem)
		fails(t, r.read(t, r.with("redfish_password", "s3cr-wrong")), model.DeviceFailed, "refused the user name or password")
		// The root and one try: more could lock the account.
		equal(t, r.count(postSession)+r.count("GET /redfish/v1/")+r.count(getSystem), before+2)
		equal(t, r.bmc.Logins(), 0)
		must(t, r.read(t, r.target))
	}
}

func TestExpiredToken(t *testing.T) {
	r := newRig(t, quick())
	r.first(1, postReset, answer(401, ""))
	must(t, r.SetPower(t.Context(), r.target, driver.On))
	equal(t, r.count(postSession), 2)
	same(t, r.bmc.Actions(), "on")
	r.on(getSystem, answer(401, ""))
	fails(t, r.read(t, r.target), model.DeviceFailed, "refused the user name or password")
	equal(t, r.count(postSession), 3)
}

func TestBasicOnlyWhereThereAreNoSessions(t *testing.T) {
	r := newRig(t, quick())
	for _, handler := range []http.HandlerFunc{hangUp, answer(500, "")} {
		r.on(postSession, handler)
		fails(t, r.read(t, r.target), model.DeviceFailed, "Sessions")
	}
	equal(t, r.count(getSystem), 0)
	r.on(postSession, answer(405, ""))
	must(t, r.read(t, r.target))
	fails(t, r.read(t, r.with("redfish_auth_type", "session")), model.Unsupported, "no sessions")

	r.change("GET /redfish/v1/", object{"Links": nil, "SessionService": nil})
	before := r.count(postSession)
	must(t, r.read(t, r.target))
	equal(t, r.count(postSession), before)
}

func TestCredentialsStayWithTheBMC(t *testing.T) {
	other := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		t.Errorf("another server got %s %s", req.Method, req.URL)
	}))
	defer other.Close()
	redirect := func(to string) http.HandlerFunc {
		return http.RedirectHandler(to, http.StatusPermanentRedirect).ServeHTTP
	}
	r := newRig(t, quick())
	r.first(1, postSession, redirect(other.URL))
	fails(t, r.read(t, r.target), model.DeviceFailed, "not followed")
	r.on(getSystem, redirect(other.URL))
	fails(t, r.read(t, r.target), model.DeviceFailed, "not followed")
	r.on(getSystem, redirect("/redfish/v1/Systems/1/"))
	must(t, r.read(t, r.target))
	for _, away := range []string{other.URL + "/x", strings.TrimPrefix(other.URL, "https:")} {
		r.change(getSystem, object{"EthernetInterfaces": link(away)})
		_, err := r.MACs(t.Context(), r.target)
		fails(t, err, model.DeviceFailed, "not followed")
	}

	r = newRig(t, quick())
	r.on(postSession, func(w http.ResponseWriter, req *http.Request) {
		genuine := httptest.NewRecorder()
		r.pass.ServeHTTP(genuine, req)
		w.Header().Set("X-Auth-Token", genuine.Header().Get("X-Auth-Token"))
		w.Header().Set("Location", other.URL+genuine.Header().Get("Location"))
	})
	must(t, r.read(t, r.target))
	must(t, r.Close())
	equal(t, r.bmc.Logins(), 0)
}

func TestEchoedSecretsAreMasked(t *testing.T) {
	r := newRig(t, quick())
	r.first(1, postSession, answer(400, `{"error":{"message":"The value s3cr\"et-pw is bad."}}`))
	fails(t, r.read(t, r.target), model.DeviceFailed, "The value *** is bad.")
	r.on(getSystem, func(w http.ResponseWriter, req *http.Request) {
		answer(400, `{"error":{"message":"<`+req.Header.Get("X-Auth-Token")+req.Header.Get("Authorization")+`>"}}`)(w, req)
	})
	fails(t, r.read(t, r.target), model.DeviceFailed, "<***>")
	fails(t, r.read(t, r.with("redfish_auth_type", "basic")), model.DeviceFailed, "<Basic ***>")
}

func TestCertificates(t *testing.T) {
	r := newRig(t, quick())
	fails(t, r.read(t, r.with("redfish_verify_ca", nil)), model.DeviceFailed, "set redfish_verify_ca")
	dir := t.TempDir()
	file := filepath.Join(dir, "ca.pem")
	fails(t, r.Validate(r.with("redfish_verify_ca", file)), model.Invalid, "no PEM certificate")
	must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.front.Certificate().Raw}), 0o600))
	for _, trust := range []string{file, dir, "False"} {
		must(t, r.read(t, r.with("redfish_verify_ca", trust)))
	}
	d := New(Options{VerifyCA: file})
	defer d.Close()
	_, err := d.PowerState(t.Context(), r.with("redfish_verify_ca", true))
	must(t, err)
}

func TestBadReplies(t *testing.T) {
	r := newRig(t, quick())
	r.first(1, "GET /redfish/v1/", answer(200, "<html>"))
	fails(t, r.read(t, r.target), model.DeviceFailed, "not a Redfish service")
	r.first(2, getSystem, hangUp)
	must(t, r.read(t, r.target))
	r.on(getSystem, answer(200, "<html>"))
	fails(t, r.read(t, r.target), model.DeviceFailed, "not valid Redfish")
	r.on(getSystem, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat(" ", maxReplyBytes+1))
	})
	fails(t, r.read(t, r.target), model.DeviceFailed, "larger than 8 MiB")
	r.front.Close()
	fails(t, r.read(t, r.target), model.DeviceFailed, "unreachable")
}

func TestHungBMCDelaysOnlyItself(t *testing.T) {
	hung, healthy := newRig(t, quick()), newRig(t, quick())
	reached := make(chan struct{}, 10)
	hung.on(getSystem, func(_ http.ResponseWriter, req *http.Request) {
		reached <- struct{}{}
		<-req.Context().Done()
	})
	result := make(chan error)
	go func() { result <- hung.read(t, hung.target) }()
	<-reached
	must(t, hung.read(t, healthy.target))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := hung.PowerState(ctx, hung.target)
	fails(t, err, model.DeviceFailed, "busy with an earlier command")

	must(t, hung.Close())
	equal(t, errors.Is(<-result, context.Canceled), true)
	equal(t, hung.bmc.Logins()+healthy.bmc.Logins(), 0)

	impatient := New(Options{CallTimeout: 20 * time.Millisecond})
	defer impatient.Close()
	_, err = impatient.PowerState(t.Context(), hung.target)
	equal(t, errors.Is(err, context.DeadlineExceeded), true)
}
