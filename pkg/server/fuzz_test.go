package server_test

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/server"
)

// FuzzAdminRequests sends as root, so that the input reaches every parser and rule. No input is the server's fault.
func FuzzAdminRequests(f *testing.F) {
	steps := walkSteps(f)
	// The routes that configure sign-in would have the server call whatever address the fuzzer makes up.
	maps.DeleteFunc(steps, func(_ string, s step) bool { return s.actions == "ConfigUpdate" })
	names := slices.Sorted(maps.Keys(steps))
	for i, name := range names {
		f.Add(uint8(i), steps[name].query, []byte(steps[name].body))
	}
	root := newRig(f, quietly).root
	root.importState(walkFixture()).ok()
	f.Fuzz(func(t *testing.T, index uint8, query string, body []byte) {
		name := names[int(index)%len(names)]
		method, path, _ := strings.Cut(name, " ")
		values, _ := url.ParseQuery(query) // Whatever part of it parses will do.
		root.t = t
		reply := root.call(wire.Route{Method: method, Path: path + steps[name].tail}, values.Encode(), body)
		if reply.status >= http.StatusInternalServerError && reply.code() != iam.Unsupported {
			t.Fatalf("%s: %d %s", reply.what, reply.status, reply.body)
		}
		root.whoami().ok()
	})
}

func FuzzSTSForms(f *testing.F) {
	f.Add("DurationSeconds=900&TokenRevokeType=ci&RoleSessionName=%3Cname%3E%00")
	f.Add("Policy=" + url.QueryEscape(string(document(mayRead))))
	root := newRig(f, quietly).root
	f.Fuzz(func(t *testing.T, form string) {
		root.t = t
		switch reply := root.sts("AssumeRole", form); {
		case reply.status == http.StatusOK:
			session := root.holding(reply.session())
			values, _ := url.ParseQuery(form) // The server has just parsed it.
			same(t, "the session is narrowed", !session.describe(session).ImpliedPolicy, values.Has("Policy"))
		case reply.status != http.StatusBadRequest && reply.code() != iam.Unsupported:
			t.Fatalf("%d %s", reply.status, reply.body)
		}
	})
}

func quietly(config *server.Config) { config.AuditLog, config.Logger = nil, nil }
