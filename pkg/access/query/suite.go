package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// Report is the outcome of a file of expected verdicts.
type Report struct {
	Passed  bool     `json:"passed"`
	Servers []string `json:"servers"`
	Cases   []Result `json:"cases"`
}

// Result is the outcome of one case.
type Result struct {
	Name     string         `json:"name"`
	Line     int            `json:"line"`
	Expected access.Verdict `json:"expected"`
	Passed   bool           `json:"passed"`
	// Failures holds the answer of each server that gives another verdict.
	Failures []Failure `json:"failures"`
	// Note, unless empty, says how the case may test less than it seems to.
	Note string `json:"note,omitempty"`
}

// Failure is an answer that was not the expected one.
type Failure struct {
	Server string `json:"server"`
	access.Answer
}

// TestOptions says what a suite is run against.
type TestOptions struct {
	// Manifest holds the identities that the cases name. It may be nil if every case brings its own policies.
	Manifest *manifest.Manifest
	// Servers replaces the servers that the suite names. If neither names any, every product is tested.
	Servers []*backend.Server
	// Now is the time of every request. The zero value means the present.
	Now time.Time
}

// Test answers every case of a suite as each server would.
// It fails only when a case makes no sense: a wrong verdict is in the Report.
func Test(suite *manifest.Suite, options TestOptions) (Report, error) {
	servers, now := options.Servers, orPresent(options.Now)
	report := Report{Passed: true, Cases: make([]Result, len(suite.Cases))}
	for i, c := range suite.Cases {
		report.Cases[i] = Result{Line: c.At.Line, Expected: access.Denied, Passed: true, Failures: []Failure{}}
		report.Cases[i].Name = nameOf(c)
		if strings.ContainsAny(c.Resource, "*?") {
			report.Cases[i].Note = "the * or ? is taken as part of one name, and not as every name that it would match"
		}
		if c.Allowed {
			report.Cases[i].Expected = access.Allowed
		}
	}
	var faults manifest.Faults
	if len(servers) == 0 {
		servers = serversOf(suite, &faults)
	}
	for _, server := range servers {
		report.Servers = append(report.Servers, server.String())
		var snapshot *access.Snapshot
		if options.Manifest != nil {
			var err error
			if snapshot, err = snapshotOf(options.Manifest, server, now); err != nil {
				return Report{}, err
			}
		}
		for i, c := range suite.Cases {
			answer, err := answerCase(server, snapshot, c, now)
			faults.Add(c.At, err)
			result := &report.Cases[i]
			if answer.Verdict != result.Expected {
				result.Failures = append(result.Failures, Failure{server.String(), answer})
				result.Passed, report.Passed = false, false
			}
		}
	}
	return report, faults.Err()
}

func nameOf(c manifest.Case) string {
	caller := c.As
	if c.Anonymous {
		caller = string(iam.TypeAnonymous)
	}
	return cmp.Or(c.Name, strings.TrimSpace(caller+" "+c.Action+" "+c.Resource))
}

func serversOf(suite *manifest.Suite, faults *manifest.Faults) []*backend.Server {
	if len(suite.Servers) == 0 {
		return everyServer()
	}
	var servers []*backend.Server
	for _, named := range suite.Servers {
		server, err := backend.Parse(named.Name)
		faults.Add(named.At, err)
		if err == nil {
			servers = append(servers, server)
		}
	}
	return servers
}

const versionKey = "s3:versionid"

// answerCase answers one case. The snapshot is nil if there is no manifest.
func answerCase(
	server *backend.Server, snapshot *access.Snapshot, c manifest.Case, now time.Time,
) (access.Answer, error) {
	question := access.Question{
		Action: c.Action, Resource: c.Resource, Context: maps.Clone(c.Context), Now: now, Self: c.Self,
	}
	_, givesVersion := question.Context[versionKey]
	if !givesVersion && strings.Contains(c.Action, "ObjectVersion") {
		question.Context[versionKey] = []string{"some-version"}
	}
	var subject access.Subject
	switch {
	case c.Anonymous && snapshot == nil:
		return access.Answer{}, iam.Errorf(iam.InvalidInput, "an anonymous case needs a manifest, for its buckets")
	case c.Anonymous:
		subject = access.Anonymous()
	case c.Policies != nil:
		described := snapshot
		snapshot, subject = holderOf(server, cmp.Or(c.As, "user"), c)
		if described != nil {
			snapshot.State.Buckets = described.State.Buckets
		}
	case snapshot == nil || c.As == "":
		return access.Answer{}, iam.Errorf(iam.InvalidInput,
			"the case needs policies, or a manifest and the identity to ask as")
	default:
		var err error
		if subject, err = snapshot.Find(c.As); err != nil {
			return access.Answer{}, err
		}
	}
	// A case describes its whole request, so what it leaves out is absent, unless no request is without it.
	for {
		answer, err := snapshot.CanI(subject, question)
		absent := slices.DeleteFunc(slices.Clone(answer.Missing), inEveryRequest)
		if err != nil || len(absent) == 0 {
			return answer, err
		}
		for _, key := range absent {
			if _, settled := question.Context[key]; settled {
				return answer, nil
			}
			question.Context[key] = nil
		}
	}
}

func inEveryRequest(key string) bool {
	return key == "aws:SourceIp" || key == "aws:SecureTransport" || key == "s3:signatureversion" || key == "s3:authType"
}

// holderOf returns a snapshot whose one identity holds the case's policies.
// With jwt: keys it is a provider's user.
func holderOf(server *backend.Server, name string, c manifest.Case) (*access.Snapshot, access.Subject) {
	user := iam.User{Name: name, Status: iam.Enabled, Policies: slices.Sorted(maps.Keys(c.Policies))}
	state := &iam.State{Users: map[string]iam.User{name: user}, Policies: c.Policies}
	snapshot := &access.Snapshot{Server: server, State: state}
	subject := access.Subject{Credential: user.Credential()}
	for key := range c.Context {
		if strings.HasPrefix(key, "jwt:") {
			subject.Type, subject.Federation = iam.TypeSession, &iam.Federation{Policies: user.Policies}
		}
	}
	return snapshot, subject
}

func everyServer() []*backend.Server {
	var servers []*backend.Server
	for _, product := range backend.Products() {
		servers = append(servers, backend.Newest(product))
	}
	return servers
}
