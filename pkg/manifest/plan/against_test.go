package plan_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

func TestTakingOverABucketPolicyMayDropADeny(t *testing.T) {
	r := newRig(t, bundled)
	for _, c := range []struct {
		earlier, wanted string
		server          *backend.Server
		mayGain         bool
	}{
		{"{}", "{policy: none}", nil, true},
		{"{anonymous: none}", "{policy: none}", backend.Newest(backend.RustFS), true},
		{"{}", "{policy: none}", backend.Newest(backend.MinIO), false},
		{"{}", "{anonymous: none}", nil, false},
		{"{policy: none}", "{policy: none}", nil, false},
	} {
		const text = "version: 1\nbuckets: {lake: %s}"
		earlier, wanted := r.manifest(fmt.Sprintf(text, c.earlier)), r.manifest(fmt.Sprintf(text, c.wanted))
		report := must(plan.Against(earlier, wanted, plan.AgainstOptions{Server: c.server}))(t)
		if report.MayGain() != c.mayGain {
			t.Errorf("from %s to %s on %v, the access is %+v", c.earlier, c.wanted, c.server, report.Access)
		}
	}
}

func TestDeletingALineThatApplyLeavesAloneIsNoted(t *testing.T) {
	const public = `policy: {document: {Version: "2012-10-17", Statement: {Effect: Allow, Principal: "*",
  Action: "s3:GetObject", Resource: "arn:aws:s3:::site/*"}}}`
	const site, key = "buckets: {site: {%s}}", "users: {amy: {serviceAccounts: {etl: {%s}}}}"
	r := newRig(t, bundled)
	for _, c := range []struct{ frame, earlier, wanted, note string }{
		{site, "anonymous: read", "", "bucket site stays public"},
		{"buckets: {%s}", "site: {anonymous: read}", "", "bucket site stays public"},
		{site, public, "anonymous: none", "bucket site stays public"},
		{site, public, "policy: none", ""},
		{site, "anonymous: read", "anonymous: none", ""},
		{site, "anonymous: read", "anonymous: {pub/: read}", ""},
		{"groups: {staff: {%s}}", "status: disabled", "", "the status of group staff"},
		{"users: {amy: {%s}}", "status: disabled", "", "the status of user amy"},
		{"users: {amy: {%s}}", "status: disabled", "status: enabled", ""},
		{key, "status: disabled", "", "the status of key amy/etl"},
		{key, "grants: {site: read}", "", "the policy of key amy/etl"},
		{key, "grants: {site: read}", "policy: inherit", ""},
		{key, "expiry: 30d", "", "the expiry of key amy/etl"},
	} {
		read := func(way string) *manifest.Manifest { return r.manifest("version: 1\n" + fmt.Sprintf(c.frame, way)) }
		report := must(plan.Against(read(c.earlier), read(c.wanted), plan.AgainstOptions{}))(t)
		if notes := strings.Join(report.Notes, "\n"); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("from %q to %q, the notes are %q", c.earlier, c.wanted, notes)
		}
	}
}

func TestARoleThatAManifestStopsStatingIsNotShownAsLost(t *testing.T) {
	r := newRig(t, bundled)
	read := func(more string) *manifest.Manifest {
		return r.manifest("version: 1\noidc: {ci: {configUrl: 'https://ci.example.com', clientId: deploy" + more + "}}")
	}
	earlier := read(", rolePolicies: [readwrite]")
	kept := must(plan.Against(earlier, read(""), plan.AgainstOptions{}))(t)
	if kept.Changed || len(kept.Access) > 0 || !strings.Contains(strings.Join(kept.Notes, ""), "ci keeps the role") {
		t.Errorf("without the role, the report is %+v", kept)
	}
	if replaced := must(plan.Against(earlier, read(", claims: [groups]"), plan.AgainstOptions{}))(t); !replaced.Changed {
		t.Errorf("with claims in its place, the report is %+v", replaced)
	}
}

func TestPointingFilesElsewhereIsAChange(t *testing.T) {
	const earlier = "version: 1\nusers: {amy: {serviceAccounts: {etl: {write: {dotenv: etl.env}}}}}\n"
	r := newRig(t, bundled)
	r.apply(earlier)
	for setting, want := range map[string]string{
		"":                                 "[]",
		"endpoint: https://s3.example.com": "[etl.env]",
		"region: eu-west-1":                "[etl.env]",
	} {
		offline := must(plan.Against(r.manifest(earlier), r.manifest(earlier+setting), plan.AgainstOptions{}))(t)
		for way, report := range map[string]plan.Report{"live": r.plan(earlier + setting), "offline": offline} {
			var changed []string
			for _, change := range report.Changes {
				changed = append(changed, filepath.Base(change.Name))
			}
			if fmt.Sprint(changed) != want {
				t.Errorf("with %q, the %s plan changes %s", setting, way, changed)
			}
		}
	}
}

func TestAChangeThatMendsARefusedPolicyCanBeGated(t *testing.T) {
	r := newRig(t, bundled)
	const statement = `{"Version": "2012-10-17",
		"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::%s"}]}`
	good, bad := fmt.Sprintf(statement, "lake/*"), fmt.Sprintf(statement, "lake/* ")
	succeed(t, os.WriteFile(filepath.Join(r.folder, "bad.json"), []byte(bad), 0o600))
	succeed(t, os.WriteFile(filepath.Join(r.folder, "cut.json"), []byte(bad[:30]), 0o600))
	against := func(frame, earlier, wanted string) (plan.Report, error) {
		path := filepath.Join(r.folder, "earlier.yaml")
		succeed(t, os.WriteFile(path, fmt.Appendf(nil, frame, earlier), 0o600))
		loaded := must(manifest.Sources{Paths: []string{path}, KeepRefusedPolicies: true}.Load())(t)
		return plan.Against(loaded, r.manifest(fmt.Sprintf(frame, wanted)), plan.AgainstOptions{})
	}
	for _, frame := range []string{
		"version: 1\npolicies: {lake: {%s}}\nusers: {amy: {policies: [lake]}}",
		"version: 1\nusers: {amy: {policies: [readwrite], serviceAccounts: {etl: {policy: {%s}}}}}",
	} {
		for _, refused := range []string{"document: " + bad, "file: bad.json", "file: cut.json"} {
			if report := must(against(frame, refused, "document: "+good))(t); !report.Changed || !report.MayGain() {
				t.Errorf("mending %s gives %+v", refused, report)
			}
		}
		if report := must(against(frame, "document: "+bad, "document: "+bad))(t); report.Changed || report.MayGain() {
			t.Errorf("keeping a refused policy gives %+v", report)
		}
		if _, err := against(frame, "document: "+good, "document: "+bad); err == nil {
			t.Error("a policy may become one that is refused")
		}
	}
}

func TestAnEarlierPolicyThatCannotBeReadMayHoldAnything(t *testing.T) {
	r := newRig(t, bundled)
	succeed(t, os.WriteFile(filepath.Join(r.folder, "cut.json"), []byte(`{"Statement": [{"Effect":`), 0o600))
	const withKey = "policies: [cut], serviceAccounts: {etl: {grants: {lake: %s}}}"
	for _, c := range []struct {
		earlier, wanted string
		mayGain         bool
	}{
		{"policies: [readonly, cut]", "policies: [readonly]", true},
		{"policies: [readonly]", "policies: [readonly, cut]", true},
		{fmt.Sprintf(withKey, "read"), fmt.Sprintf(withKey, "rw"), true},
		{"policies: [cut]", "policies: [cut]", false},
	} {
		const frame = "version: 1\nusers: {amy: {%s}}\n"
		path := filepath.Join(r.folder, "earlier.yaml")
		succeed(t, os.WriteFile(path, fmt.Appendf(nil, frame+"policies: {cut: {file: cut.json}}", c.earlier), 0o600))
		earlier := must(manifest.Sources{Paths: []string{path}, KeepRefusedPolicies: true}.Load())(t)
		report := must(plan.Against(earlier, r.manifest(fmt.Sprintf(frame, c.wanted)), plan.AgainstOptions{}))(t)
		if report.MayGain() != c.mayGain {
			t.Errorf("from %q to %q gives %+v", c.earlier, c.wanted, report)
		}
	}
}

func TestAnEarlierPolicyThatAServerWouldRefuseIsNotTrusted(t *testing.T) {
	r := newRig(t, bundled)
	allowing := func(actions string) string {
		return `{document: {Statement: [{Effect: Allow, Action: [` + actions + `], Resource: "arn:aws:s3:::lake/*"}]}}`
	}
	const named = "version: 1\npolicies: {lake: %s}\nusers: {amy: {policies: [readonly, lake]}}"
	const ofKey = "version: 1\nusers: {amy: {policies: [readwrite], serviceAccounts: {etl: {policy: %s}}}}"
	const mended, misspelt = "s3:PutObject", "s3:PutObject, s3:GetObjekt"
	mayGain := func(earlier, wanted string, server *backend.Server) bool {
		options := plan.AgainstOptions{Server: server}
		return must(plan.Against(r.manifest(earlier), r.manifest(wanted), options))(t).MayGain()
	}
	for _, server := range []*backend.Server{nil, backend.Newest(backend.MinIO)} {
		for _, frame := range []string{named, ofKey} {
			with := func(actions string) string { return fmt.Sprintf(frame, allowing(actions)) }
			if !mayGain(with(misspelt), with(mended), server) {
				t.Errorf("on %v, mending passes the gate: %s", server, frame)
			}
			// Whichever run sends one of these sends the other.
			if mayGain(with(misspelt+", s3:DeleteObject"), with(misspelt), server) ||
				mayGain(with(mended+", s3:DeleteObject"), with(mended), server) {
				t.Errorf("on %v, narrowing fails the gate: %s", server, frame)
			}
		}
		if !mayGain(fmt.Sprintf(named, allowing(misspelt)), "version: 1\nusers: {amy: {policies: [readonly]}}", server) {
			t.Errorf("on %v, giving up what the server holds in its place passes the gate", server)
		}
	}
}

func TestLiftingADenyThatFullAccessWouldHideIsAGain(t *testing.T) {
	r := newRig(t, bundled)
	const frame = `version: 1
policies: {fence: {document: {Statement: [{Effect: Deny, Action: s3:DeleteBucket, Resource: "arn:aws:s3:::*"}, %s]}}}
`
	for _, lifted := range []string{
		`{Effect: Deny, Action: s3:ListBucketVersions, Resource: "arn:aws:s3:::lake"}`,
		`{Effect: Deny, Action: s3:PutObject, Resource: "arn:aws:s3:::lake/*",
			Condition: {"ForAllValues:StringNotEquals": {"aws:SecureTransport": "${aws:SecureTransport}"}}}`,
	} {
		with, without := r.manifest(fmt.Sprintf(frame, lifted)), r.manifest(fmt.Sprintf(frame, ""))
		options := plan.AgainstOptions{Server: backend.Newest(backend.MinIO)}
		if !must(plan.Against(with, without, options))(t).MayGain() {
			t.Errorf("nobody gains without %s", lifted)
		}
		if must(plan.Against(without, with, options))(t).MayGain() {
			t.Errorf("somebody gains by %s", lifted)
		}
	}
}

func TestAKeyWhoseRightsAreUnseenMayGain(t *testing.T) {
	r := newRig(t, bundled)
	const narrow = "{etl: {grants: {lake: read}, expiry: 30d, write: {dotenv: etl.env}}}"
	edited := func(from, to string) string { return strings.Replace(narrow, from, to, 1) }
	for _, frame := range []string{
		"users: {amy: {policies: [on-the-server], serviceAccounts: %s}}",
		"users: {amy: {groups: [on-the-server], serviceAccounts: %s}}",
		`ldap: {users: {"uid=wren,dc=example,dc=org": {serviceAccounts: %s}}}`,
	} {
		for _, c := range []struct {
			earlier, wanted string
			mayGain         bool
		}{
			{"{}", narrow, true},
			{narrow, edited("read", "rw"), true},
			{narrow, edited("30d", "90d"), true},
			{narrow, edited("etl.env", "public/etl.env"), true},
			{narrow, narrow, false},
			{narrow, edited("lake", "lake/raw/"), false},
			{narrow, edited("30d", "10d"), false},
			{narrow, "{}", false},
		} {
			text := "version: 1\n" + frame
			earlier, wanted := r.manifest(fmt.Sprintf(text, c.earlier)), r.manifest(fmt.Sprintf(text, c.wanted))
			for _, server := range []*backend.Server{nil, backend.Newest(backend.MinIO), backend.Newest(backend.RustFS)} {
				report := must(plan.Against(earlier, wanted, plan.AgainstOptions{Server: server}))(t)
				if report.MayGain() != c.mayGain {
					t.Errorf("in %s, from %s to %s on %v, the access is %+v",
						frame, c.earlier, c.wanted, server, report.Access)
				}
			}
		}
	}
}

func TestNamingAPersonOfTheDirectoryGivesNothing(t *testing.T) {
	r := newRig(t, bundled)
	earlier := r.manifest("version: 1\nldap: {}")
	wanted := r.manifest("version: 1\n" + `ldap: {users: {"uid=wren,dc=example,dc=org": {}}}`)
	report := must(plan.Against(earlier, wanted, plan.AgainstOptions{Server: backend.Newest(backend.MinIO)}))(t)
	if report.MayGain() {
		t.Errorf("the access is %+v", report.Access)
	}
}

func TestTheKeysOfAPersonWhoIsNoLongerNamedStay(t *testing.T) {
	r := newRig(t, bundled)
	earlier := r.manifest("version: 1\n" +
		`ldap: {users: {"uid=wren,dc=org": {policies: [readonly], serviceAccounts: {ci: {}}}}}`)
	options := plan.AgainstOptions{Server: backend.Newest(backend.MinIO), Prune: true}
	for wanted, stays := range map[string]bool{`ldap: {}`: true, `ldap: {users: {"uid=wren,dc=org": {}}}`: false} {
		report := must(plan.Against(earlier, r.manifest("version: 1\n"+wanted), options))(t)
		goes := slices.ContainsFunc(report.Changes, func(change plan.Change) bool { return change.Kind == plan.KindKey })
		if isNoted := strings.Contains(fmt.Sprint(report.Notes), "no run removes"); goes == stays || isNoted != stays {
			t.Errorf("for %s, the changes are %v and the notes %v", wanted, report.Changes, report.Notes)
		}
	}
}

func TestANewClientSecretMayGainWhereItSignsTokens(t *testing.T) {
	r := newRig(t, bundled)
	const text = "version: 1\noidc: {ci: {configUrl: https://login.example.com, clientId: storage, %s}}"
	const first, second = "clientSecret: {env: FIRST}", "clientSecret: {file: in-the-repository.txt}"
	for _, c := range []struct {
		earlier, wanted string
		server          *backend.Server
		mayGain         bool
	}{
		{"", first, nil, true},
		{first, second, backend.Newest(backend.MinIO), true},
		{first, second, backend.Newest(backend.RustFS), false},
		{first, first, nil, false},
		{first, "", nil, false},
	} {
		earlier, wanted := r.manifest(fmt.Sprintf(text, c.earlier)), r.manifest(fmt.Sprintf(text, c.wanted))
		report := must(plan.Against(earlier, wanted, plan.AgainstOptions{Server: c.server}))(t)
		if report.MayGain() != c.mayGain {
			t.Errorf("from %q to %q on %v, the access is %+v", c.earlier, c.wanted, c.server, report.Access)
		}
	}
}

func TestANewPolicyThatNobodyIsGivenMayReplaceOneOfTheServer(t *testing.T) {
	r := newRig(t, bundled)
	const earlier = "version: 1\nusers: {amy: {policies: [readwrite]}}\n"
	const policy = "policies: {ci-plan: {grants: {lake: rw}}}"
	for wanted, mayGain := range map[string]bool{
		earlier + policy: true,
		strings.Replace(earlier, "readwrite", "ci-plan", 1) + policy: false,
	} {
		report := must(plan.Against(r.manifest(earlier), r.manifest(wanted), plan.AgainstOptions{}))(t)
		if report.MayGain() != mayGain {
			t.Errorf("for %s, the access is %+v", wanted, report.Access)
		}
	}
}

func TestGainsOfPeopleWhomTheManifestDoesNotName(t *testing.T) {
	r := newRig(t, bundled)
	const sso = "\noidc: {sso: {configUrl: https://login.example.com, clientId: storage}}"
	const member = "\nusers: {amy: {groups: [staff]}}"
	const team, person = `ldap: {groups: {"cn=staff,dc=org": `, `ldap: {users: {"uid=wren,dc=org": `
	for _, c := range []struct {
		earlier, wanted string
		product         backend.Product
		mayGain         bool
	}{
		{"groups: {staff: {policies: [fence]}}", "groups: {staff: {}}", backend.RustFS, true},
		{"groups: {staff: {policies: [narrow]}}", "groups: {staff: {policies: [narrow, fence]}}", backend.RustFS, false},
		{"groups: {staff: {status: disabled}}", "groups: {staff: {status: enabled}}", backend.RustFS, true},
		// A group that still has members is not removed.
		{"groups: {staff: {policies: [fence]}}", "", backend.RustFS, false},
		// A token's claim makes its holder a member on RustFS alone.
		{"groups: {staff: {policies: [fence]}}" + member, "groups: {staff: {}}" + member, backend.RustFS, false},
		{"groups: {staff: {policies: [fence]}}" + sso, sso, backend.RustFS, true},
		{"groups: {staff: {policies: [fence]}}" + sso, sso, backend.MinIO, false},
		{team + "{policies: [on-the-server]}}}", "ldap: {}", backend.MinIO, true},
		{person + "{policies: [on-the-server]}}}", "ldap: {}", backend.MinIO, true},
		{team + "{policies: [narrow]}}}", "ldap: {}", backend.MinIO, false},
	} {
		const start = "version: 1\n" + sharedPolicies
		options := plan.AgainstOptions{Server: backend.Newest(c.product), Prune: true}
		report := must(plan.Against(r.manifest(start+c.earlier), r.manifest(start+c.wanted), options))(t)
		if report.MayGain() != c.mayGain {
			t.Errorf("from %q to %q on %s, the access is %+v", c.earlier, c.wanted, c.product, report.Access)
		}
	}
}

func TestSendingThePluginsTokenToANewAddressIsDoubted(t *testing.T) {
	r := newRig(t, bundled)
	r.options.Getenv = func(string) string { return "a-secret-of-the-run" }
	hook := httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	text := func(path string) string {
		return `version: 1
policies:
  nothing: {document: {Version: "2012-10-17", Statement: [{Effect: Deny, Action: "admin:*"},
    {Effect: Deny, Action: "sts:*"}, {Effect: Deny, Action: "s3:*", Resource: "arn:aws:s3:::*"}]}}
plugin: {rolePolicies: [nothing], authToken: {env: TOKEN}, url: ` + hook.URL + path + "}"
	}
	r.apply(text("/first"))
	isOfToken := func(change plan.AccessChange) bool { return strings.Contains(change.Doubt, "authToken") }
	for path, isDoubted := range map[string]bool{"/first": false, "/second": true} {
		offline := must(plan.Against(r.manifest(text("/first")), r.manifest(text(path)), plan.AgainstOptions{}))(t)
		for way, report := range map[string]plan.Report{"live": r.plan(text(path)), "offline": offline} {
			if slices.ContainsFunc(report.Access, isOfToken) != isDoubted {
				t.Errorf("for %s, the %s plan's access is %+v", path, way, report.Access)
			}
		}
	}
}
