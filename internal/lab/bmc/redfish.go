package bmc

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	rootPath     = "/redfish/v1"
	systemPath   = rootPath + "/Systems/1"
	resetPath    = systemPath + "/Actions/ComputerSystem.Reset"
	chassisPath  = rootPath + "/Chassis/1"
	managerPath  = rootPath + "/Managers/1"
	sessionsPath = rootPath + "/SessionService/Sessions"
	tasksPath    = rootPath + "/TaskService/Tasks"

	maxRequestBytes = 64 << 10
)

// object is a Redfish document.
type object = map[string]any

// StartRedfish starts a BMC that serves Redfish over HTTPS with a self-signed
// certificate. It takes session tokens and basic authentication.
func StartRedfish(config Config) (*Server, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", config.Addr)
	if err != nil {
		return nil, fmt.Errorf("starting the Redfish BMC: %w", err)
	}
	certificate, err := selfSigned(listener.Addr().(*net.TCPAddr).IP)
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("making the Redfish BMC's certificate: %w", err)
	}
	s := newServer(config, "redfish")
	s.addr = listener.Addr().String()
	s.info = map[string]any{
		"redfish_address":   "https://" + s.addr,
		"redfish_system_id": systemPath,
		"redfish_username":  config.Username,
		"redfish_password":  config.Password,
		"redfish_verify_ca": false,
	}
	service := &redfish{Server: s, sessions: newSessions(config), indicator: "Off", images: map[string]string{}, subscriptions: map[string]object{}}
	s.logins = service.sessions.count
	srv := &http.Server{
		Handler:     service,
		ReadTimeout: 30 * time.Second,
		IdleTimeout: 2 * time.Minute,
		// A client that distrusts the certificate is not worth a log line.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// It ends only when closed.
		_ = srv.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	}()
	s.stop = func() error {
		err := srv.Close()
		<-done
		return err
	}
	return s, nil
}

type redfish struct {
	*Server
	sessions *sessions

	// The server's mu guards these.
	indicator     string
	secureBoot    bool
	images        map[string]string
	subscriptions map[string]object
	subscribed    int
}

func (s *redfish) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("OData-Version", "4.0")
	path := strings.TrimSuffix(r.URL.Path, "/")
	route := r.Method + " " + path
	switch {
	case route == "GET /redfish":
		reply(w, http.StatusOK, object{"v1": rootPath + "/"})
	case route == "POST "+sessionsPath:
		s.sessions.create(w, r)
	case route != "GET "+rootPath && !s.sessions.allows(r):
		unauthorized(w)
	case route == "POST "+resetPath:
		s.reset(w, r)
	case route == "PATCH "+systemPath:
		s.patchSystem(w, r)
	case route == "PATCH "+secureBootPath:
		s.patchSecureBoot(w, r)
	case r.Method != http.MethodGet && strings.HasPrefix(path, mediaPath+"/"):
		s.changeMedia(w, r, strings.TrimPrefix(path, mediaPath+"/"))
	case route == "POST "+subscriptionsPath:
		s.subscribe(w, r)
	case strings.HasPrefix(route, "DELETE "+subscriptionsPath+"/"):
		s.unsubscribe(w, path)
	case r.Method == http.MethodDelete && s.sessions.remove(path):
		w.WriteHeader(http.StatusNoContent)
	default:
		s.read(w, r, path)
	}
}

func (s *redfish) read(w http.ResponseWriter, r *http.Request, path string) {
	document, ok := s.tree()[path]
	switch {
	case !ok:
		refuse(w, http.StatusNotFound, "ResourceMissingAtURI", "There is no resource at this URI.")
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		refuse(w, http.StatusMethodNotAllowed, "OperationNotAllowed", "The resource does not allow this method.")
	default:
		if etag, ok := document["@odata.etag"].(string); ok {
			w.Header().Set("ETag", etag)
		}
		reply(w, http.StatusOK, document)
	}
}

// decode reads a request body strictly, and answers if it is bad.
func decode(w http.ResponseWriter, r *http.Request, v any) bool {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		refuse(w, http.StatusUnsupportedMediaType, "HeaderInvalid", "The body must be application/json.")
		return false
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	if decoder.Decode(v) != nil {
		refuse(w, http.StatusBadRequest, "MalformedJSON", "The body is malformed or has an unknown property.")
		return false
	}
	return true
}

func reply(w http.ResponseWriter, status int, document object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document) // It fails only if the client has gone.
}

// refuse answers with a message of the Base registry.
func refuse(w http.ResponseWriter, status int, id, message string) {
	reply(w, status, object{"error": object{
		"code":                  "Base.1.16.GeneralError",
		"message":               "A general error has occurred. See ExtendedInfo for more information.",
		"@Message.ExtendedInfo": []object{{"MessageId": "Base.1.16." + id, "Message": message, "Severity": "Critical"}},
	}})
}

func unauthorized(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Redfish"`)
	refuse(w, http.StatusUnauthorized, "NoValidSession", "There is no valid session.")
}
