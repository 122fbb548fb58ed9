package bmc

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// maxSessions is as small as on real BMCs, so that a leak shows.
	maxSessions    = 16
	sessionTimeout = 5 * time.Minute
)

type session struct {
	token string
	used  time.Time
}

// sessions holds the logins of a Redfish BMC, by path.
type sessions struct {
	username, password string

	mu   sync.Mutex
	last int
	open map[string]*session
}

func newSessions(config Config) *sessions {
	return &sessions{username: config.Username, password: config.Password, open: map[string]*session{}}
}

// lock takes the mutex and drops the sessions that have timed out.
func (s *sessions) lock() {
	s.mu.Lock()
	maps.DeleteFunc(s.open, func(_ string, one *session) bool { return time.Since(one.used) > sessionTimeout })
}

func (s *sessions) paths() []string {
	s.lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.open))
}

func (s *sessions) count() int { return len(s.paths()) }

func (s *sessions) allows(r *http.Request) bool {
	token := r.Header.Get("X-Auth-Token")
	if token == "" {
		username, password, _ := r.BasicAuth()
		return username == s.username && password == s.password
	}
	s.lock()
	defer s.mu.Unlock()
	for _, one := range s.open {
		if one.token == token {
			one.used = time.Now()
			return true
		}
	}
	return false
}

func (s *sessions) create(w http.ResponseWriter, r *http.Request) {
	var body struct{ UserName, Password string }
	if !decode(w, r, &body) {
		return
	}
	if body.UserName != s.username || body.Password != s.password {
		unauthorized(w)
		return
	}
	s.lock()
	defer s.mu.Unlock()
	if len(s.open) >= maxSessions {
		refuse(w, http.StatusServiceUnavailable, "SessionLimitExceeded", "There are too many sessions.")
		return
	}
	s.last++
	path, token := sessionsPath+"/"+strconv.Itoa(s.last), rand.Text()
	s.open[path] = &session{token: token, used: time.Now()}
	w.Header().Set("Location", path)
	w.Header().Set("X-Auth-Token", token)
	reply(w, http.StatusCreated, s.document(path))
}

func (s *sessions) document(path string) object {
	return resource(path, "Session.v1_0_0", object{"UserName": s.username})
}

func (s *sessions) remove(path string) bool {
	s.lock()
	defer s.mu.Unlock()
	_, ok := s.open[path]
	delete(s.open, path)
	return ok
}
