package lab

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Verb is a set of Kubernetes API verbs.
type Verb uint

// The verbs, which combine with |.
const (
	Get Verb = 1 << iota
	List
	Watch
	Create
	Update
	Patch
	Delete

	Read  = Get | List | Watch
	Write = Create | Update | Patch | Delete
)

func (v Verb) String() string {
	var names []string
	for i, name := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
		if v&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "|")
}

// Call is one request from a handler to the API server.
type Call struct {
	At       time.Time // When it reached the proxy.
	Answered time.Time // When its status was known; zero until then.
	Handler  *Handler
	Verb     Verb
	Path     string
	// These are empty for a path that names no resource, such as /version.
	Resource, Subresource, Namespace, Name string

	Query  url.Values
	Status int // Zero while it is open, or if it was never answered.
}

func (c Call) String() string {
	target := c.Path
	if query, _ := url.QueryUnescape(c.Query.Encode()); query != "" { // What was just encoded decodes.
		target += "?" + query
	}
	return fmt.Sprintf("%d %s %s", c.Status, c.Verb, target)
}

// Match chooses calls. An empty field matches anything, except that naming a Resource without a
// Subresource leaves its subresources out.
type Match struct {
	Verb                        Verb
	Resource, Subresource, Name string
	// Where runs with the proxy held, so it must not use the proxy.
	Where func(Call) bool
	// Skip and Times narrow the matches: the first Skip are passed over, and then at most Times
	// count. Zero Times is no limit.
	Skip, Times int
}

// Evictions matches the calls that evict a pod.
func Evictions() Match { return Match{Verb: Create, Resource: "pods", Subresource: "eviction"} }

// Nth narrows m to its nth match alone, counting from 1.
func (m Match) Nth(n int) Match {
	m.Skip, m.Times = n-1, 1
	return m
}

// matcher applies a Match to calls in the order of their arrival.
type matcher struct {
	Match
	seen int
}

func (m *matcher) takes(c Call) bool {
	switch {
	case m.Verb != 0 && m.Verb&c.Verb == 0,
		m.Resource != "" && m.Resource != c.Resource,
		(m.Resource != "" || m.Subresource != "") && m.Subresource != c.Subresource,
		m.Name != "" && m.Name != c.Name,
		m.Where != nil && !m.Where(c):
		return false
	}
	m.seen++
	return m.seen > m.Skip && (m.Times == 0 || m.seen <= m.Skip+m.Times)
}

func parseCall(r *http.Request) Call {
	c := Call{At: time.Now(), Path: r.URL.Path, Query: r.URL.Query()}
	parts := strings.Split(strings.Trim(c.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		parts = parts[3:]
	default:
		parts = nil
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		c.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "", "")
	c.Resource, c.Name, c.Subresource = parts[0], parts[1], parts[2]

	switch {
	case r.Method == http.MethodPost:
		c.Verb = Create
	case r.Method == http.MethodPut:
		c.Verb = Update
	case r.Method == http.MethodPatch:
		c.Verb = Patch
	case r.Method == http.MethodDelete:
		c.Verb = Delete
	case c.Query.Get("watch") == "true":
		c.Verb = Watch
	case c.Resource != "" && c.Name == "":
		c.Verb = List
	default:
		c.Verb = Get
	}
	return c
}
