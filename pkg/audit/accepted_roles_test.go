package audit_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/audit"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

func TestARolesAdminHidesNothingThatItsOtherSubjectsMayDo(t *testing.T) {
	s := newSite(backend.RustFS)
	forSubject := func(subject, statements string) *policy.Document {
		document := rules(statements)
		for i := range document.Statements {
			document.Statements[i].Conditions = []policy.Condition{
				{Operator: "StringEquals", Key: "jwt:sub", Values: []string{subject}},
			}
		}
		return document
	}
	s.State.Policies["apply"] = forSubject("main", "Allow admin:*; Allow s3:* *")
	s.State.Policies["plan"] = forSubject("review", "Allow s3:GetObject site/*")
	s.provider(iam.OpenIDProvider{Name: "ci", Status: iam.Enabled, RolePolicies: []string{"apply", "plan"}})
	s.expect(t, audit.AdminRights)
	s.expect(t, audit.BucketTakeover)

	accepted := must.Get(audit.Review(s.Records, audit.Options{}).Accept(audit.Admin, "ci", "It applies", ""))(t)
	s.user("boss", "Allow admin:*")
	report := audit.Review(s.Records, audit.Options{Accepted: audit.Acceptances{Entries: []audit.Acceptance{accepted}}})
	if len(report.Accepted) != 1 {
		t.Errorf("another admin reopens the role's finding: %v", report.Findings)
	}

	delete(s.State.Users, "boss")
	s.State.Policies["plan"] = forSubject("review", "Allow admin:ExportIAM; Allow s3:PutBucketPolicy site")
	s.expect(t, audit.AdminRights, "medium ci...admin:ExportIAM on other conditions")
	s.expect(t, audit.BucketTakeover, "high ci...policy of site")
}

func TestAnAcceptedAdminOpensAgainForAnyOtherSubject(t *testing.T) {
	for _, server := range []backend.Product{backend.Bundled, backend.MinIO} {
		s := newSite(server)
		admit := func(subjects ...string) {
			s.State.Policies["apply"] = rules("Allow admin:*")
			s.State.Policies["apply"].Statements[0].Conditions = []policy.Condition{
				{Operator: "StringLike", Key: "jwt:sub", Values: subjects},
				{Operator: "ForAllValues:StringEquals", Key: "jwt:sub", Values: []string{"${jwt:sub}"}},
			}
		}
		admit("main")
		s.provider(iam.OpenIDProvider{Name: "ci", Status: iam.Enabled, RolePolicies: []string{"apply"}})
		accepted := must.Get(audit.Review(s.Records, audit.Options{}).Accept(audit.Admin, "ci", "It applies", ""))(t)
		options := audit.Options{Accepted: audit.Acceptances{Entries: []audit.Acceptance{accepted}}}
		for _, subjects := range []string{"main", "main dev", "main test", "main*"} {
			admit(strings.Fields(subjects)...)
			if got := audit.Review(s.Records, options).Accepted; (len(got) > 0) != (subjects == "main") {
				t.Errorf("%s on %s: %v", subjects, server, got)
			}
		}
		admit("main")
		s.State.Policies["apply"] = policy.Merge(s.State.Policies["apply"], rules("Allow s3:PutObject site/*"))
		if got := audit.Review(s.Records, options).Accepted; len(got) > 0 {
			t.Errorf("a right for every subject on %s: %v", server, got)
		}
	}
}

func randomAdminStatement(random *rand.Rand) policy.Statement {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	statement := rules(pick("Allow", "Allow", "Deny") + " " +
		pick("admin:*", "admin:*", "admin:CreatePolicy", "admin:ListUsers")).Statements[0]
	if random.IntN(6) > 0 {
		subjects := strings.Fields(pick("main", "dev", "main dev", "ma*", "*in", "a b c d e", "a b c d f"))
		statement.Conditions = []policy.Condition{
			{Operator: pick("StringLike", "StringLike", "StringNotLike"), Key: "jwt:sub", Values: subjects},
		}
	}
	if random.IntN(2) == 0 {
		statement.Conditions = append(statement.Conditions,
			policy.Condition{Operator: "ForAllValues:StringEquals", Key: "jwt:sub", Values: []string{"${jwt:sub}"}})
	}
	if random.IntN(4) == 0 {
		statement.Conditions = append(statement.Conditions,
			policy.Condition{Operator: "StringEquals", Key: "jwt:aud", Values: []string{pick("one", "two")}})
	}
	return statement
}

func TestNoAcceptanceCoversANewWayToRewritePolicies(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	role, widened := access.Identity{Type: access.TypeRole, Name: "ci"}, 0
	rewrites := func(right access.Right) bool { return slices.Contains(right.Calls, "admin:CreatePolicy") }
	for i := range 900 {
		product := []backend.Product{backend.Bundled, backend.MinIO, backend.RustFS}[i%3]
		withRole := func(statements []policy.Statement) *site {
			s := newSite(product)
			s.State.Policies["ci"] = &policy.Document{Version: policy.Version, Statements: statements}
			s.provider(iam.OpenIDProvider{Name: "ci", Status: iam.Enabled, RolePolicies: []string{"ci"}})
			return s
		}
		var statements []policy.Statement
		for range 3 {
			statements = append(statements, randomAdminStatement(random))
		}
		edited := slices.Clone(statements)
		edited[random.IntN(len(edited))] = randomAdminStatement(random)
		before, after := withRole(statements), withRole(edited)
		change := access.NewEngine(today()).Compare(before.Sets()[role], after.Sets()[role])
		if !slices.ContainsFunc(change.Gains, rewrites) {
			continue
		}
		widened++
		var options audit.Options
		report := audit.Review(before.Records, options)
		for _, finding := range report.Findings {
			entry := must.Get(report.Accept(finding.Rule, finding.Type+"/"+finding.Subject, "It applies", ""))(t)
			options.Accepted.Entries = append(options.Accepted.Entries, entry)
		}
		open := audit.Review(after.Records, options).Findings
		if !slices.ContainsFunc(open, func(finding audit.Finding) bool { return finding.Severity == audit.High }) {
			t.Errorf("on %s, from\n%s\nto\n%s\nall stays under\n%v", product,
				must.Get(json.Marshal(statements))(t), must.Get(json.Marshal(edited))(t), options.Accepted.Entries)
		}
	}
	if widened < 100 {
		t.Errorf("only %d edits widened the role", widened)
	}
}
