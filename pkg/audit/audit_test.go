package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/audit"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

func today() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

// rules returns a policy from statements such as "Allow s3:GetObject,s3:PutObject a/*,b/* @alice", with "; " between
// them. The resources and the principals are optional.
func rules(text string) *policy.Document {
	document := &policy.Document{Version: policy.Version}
	for rule := range strings.SplitSeq(text, "; ") {
		fields := strings.Fields(rule)
		statement := policy.Statement{Effect: policy.Effect(fields[0]), Actions: strings.Split(fields[1], ",")}
		for _, field := range fields[2:] {
			if principals, found := strings.CutPrefix(field, "@"); found {
				statement.Principals = strings.Split(principals, ",")
			} else {
				resources := strings.ReplaceAll("arn:aws:s3:::"+field, ",", ",arn:aws:s3:::")
				statement.Resources = strings.Split(resources, ",")
			}
		}
		document.Statements = append(document.Statements, statement)
	}
	return document
}

// site builds the records of a server.
type site struct{ audit.Records }

func newSite(product backend.Product) *site {
	snapshot := &access.Snapshot{Server: backend.Newest(product), State: iam.NewState(), Root: "root"}
	snapshot.State.Policies = policy.Builtins(snapshot.Server)
	return &site{audit.Records{Records: query.Records{Snapshot: snapshot}}}
}

// user adds a user that holds a policy of its own name.
func (s *site) user(name, statements string) {
	s.State.Policies[name] = rules(statements)
	s.State.Users[name] = iam.User{Name: name, Status: iam.Enabled, Policies: []string{name}}
}

func (s *site) group(name, statements string) {
	s.State.Policies[name] = rules(statements)
	s.State.Groups[name] = iam.Group{Name: name, Status: iam.Enabled, Policies: []string{name}}
}

func (s *site) key(name, parent string, own *policy.Document) {
	s.State.ServiceAccounts[name] = iam.ServiceAccount{
		AccessKey: name, ParentUser: parent, Status: iam.Enabled, Policy: own, ImpliedPolicy: own == nil,
		Expiration: new(today().AddDate(1, 0, 0)),
	}
}

func (s *site) bucket(name, statements string) {
	s.State.Buckets[name] = iam.Bucket{Name: name, Policy: rules(statements)}
}

func (s *site) provider(provider iam.OpenIDProvider) {
	s.Settings.Providers = append(s.Settings.Providers, client.Provider{OpenIDProvider: provider})
	s.Roles = s.Settings.Roles(s.Snapshot)
}

// found returns the findings of a rule, a line each.
func (s *site) found(rule audit.Rule) string {
	var lines []string
	for _, f := range audit.Review(s.Records, audit.Options{Now: today()}).Findings {
		if f.Rule == rule {
			lines = append(lines, fmt.Sprintf("%s %s: %s => %s", f.Severity, f.Subject, f.Detail, f.Fix))
		}
	}
	return strings.Join(lines, "\n")
}

// expect checks that a rule has one finding for each pattern, in order. In a pattern "..." stands for any text.
func (s *site) expect(t *testing.T, rule audit.Rule, patterns ...string) {
	t.Helper()
	found := s.found(rule)
	lines := slices.Collect(strings.Lines(found))
	if len(lines) != len(patterns) {
		t.Fatalf("%s on %s:\n%s", rule, s.Server.Title(), found)
	}
	for i, pattern := range patterns {
		rest := lines[i]
		for part := range strings.SplitSeq(pattern, "...") {
			_, after, matched := strings.Cut(rest, part)
			if !matched {
				t.Errorf("%s on %s lacks %q:\n%s", rule, s.Server.Title(), part, lines[i])
			}
			rest = after
		}
	}
}

func TestAPathToAdminIsFollowedThroughOthersAndNeedsItsTarget(t *testing.T) {
	s := newSite(backend.RustFS)
	s.user("joiner", "Allow admin:AddUserToGroup")
	s.group("helpdesk", "Allow admin:CreateUser")
	s.expect(t, audit.CanBecomeAdmin)
	s.expect(t, audit.AdminRights, "medium joiner")

	s.State.Users["former"] = iam.User{Name: "former", Status: iam.Disabled, Policies: []string{"consoleAdmin"}}
	s.expect(t, audit.Admin)
	s.expect(t, audit.CanBecomeAdmin,
		"high joiner...join the group helpdesk, which can reset the secret of the user former, which is an admin")
}

func TestAHiddenReleaseHasTheFindingsOfEveryRelease(t *testing.T) {
	s := newSite(backend.RustFS)
	s.user("minter", "Allow admin:CreateServiceAccount")
	s.expect(t, audit.CanBecomeAdmin)
	s.Server = backend.Unversioned(backend.RustFS)
	s.expect(t, audit.CanBecomeAdmin, "high minter: On RustFS 1.0.0-beta.8: ...make a key for root")
}

func TestAllAdminActionsIncludeOneThatMinIOLetsNoPolicyName(t *testing.T) {
	s := newSite(backend.MinIO)
	s.user("operator", "Allow admin:*; Deny admin:A*,admin:C*,admin:E*,admin:Import*,admin:Site*,admin:Update*")
	s.expect(t, audit.CanBecomeAdmin, "high operator...every secret (admin:InspectData)")
}

func TestADenyClosesAPathAndAConditionIsShown(t *testing.T) {
	s := newSite(backend.MinIO)
	s.user("denied", "Allow admin:ImportIAM; Deny admin:Import*")
	s.user("office", "Allow admin:ImportIAM")
	s.State.Policies["office"].Statements[0].Conditions = []policy.Condition{
		{Operator: "IpAddress", Key: "aws:SourceIp", Values: []string{"10.0.0.0/8"}},
	}
	s.expect(t, audit.CanBecomeAdmin, "high office...admin:ImportIAM if...10.0.0.0/8")
}

func TestKeysOfRootAndOfStrangers(t *testing.T) {
	s := newSite(backend.Bundled)
	s.key("full", "root", nil)
	s.key("narrow", "root", rules("Allow s3:GetObject logs/*"))
	s.key("theirs", "openid:ann", nil)
	s.expect(t, audit.RootKey, "high full", "medium narrow")
	s.expect(t, audit.Unknown, "high theirs...identity provider")
	s.Root = ""
	s.expect(t, audit.RootKey, "high full...unless", "medium narrow")
}

func TestOnlyAGainMakesABucketTakeover(t *testing.T) {
	for _, product := range backend.Products() {
		s := newSite(product)
		s.user("owner", "Allow s3:* ledger,ledger/*")
		s.user("wide", "Allow s3:PutBucketPolicy team-a; "+
			"Allow s3:GetObject,s3:PutObject,s3:DeleteObject,s3:ListBucket team-*")
		s.user("home", "Allow s3:* homes,homes/${aws:username}/*")
		s.user("limited", "Allow s3:* ledger,ledger/*; Deny s3:DeleteObject ledger/*")
		s.expect(t, audit.BucketTakeover, "home...homes...detach home --user home", "limited...ledger")
	}
}

func TestImportingBucketSettingsIsATakeoverOfEveryBucket(t *testing.T) {
	s := newSite(backend.RustFS)
	s.user("importer", "Allow admin:ImportBucketMetadata")
	s.user("owner", "Allow admin:ImportBucketMetadata; Allow s3:* *")
	s.expect(t, audit.BucketTakeover, "high importer...every bucket (admin:ImportBucketMetadata)...detach importer")
	s.Server = backend.Newest(backend.Bundled)
	s.expect(t, audit.BucketTakeover)
}

func TestCreatingABucketIsAFindingWhereItErasesWhatMayNotBeChanged(t *testing.T) {
	s := newSite(backend.MinIO)
	s.user("backup", "Allow s3:CreateBucket,s3:PutObject vault,vault/*")
	s.user("limited", "Allow s3:* *; Deny s3:PutBucketVersioning vault")
	s.user("owner", "Allow s3:* vault,vault/*")
	s.user("wide", "Allow s3:CreateBucket team-a; Allow s3:PutBucketVersioning team-*")
	s.expect(t, audit.BucketReset, "medium backup...create vault...object lock...detach backup", "medium limited")
	s.Server = backend.Newest(backend.RustFS)
	s.expect(t, audit.BucketReset)
}

func TestAWriteLimitThatAnArchivePassesIsAFinding(t *testing.T) {
	s := newSite(backend.MinIO)
	s.user("drop", "Allow s3:PutObject inbox/new/*")
	s.user("guarded", "Allow s3:PutObject ledger/*; Deny s3:PutObject ledger/pay/*")
	s.user("whole", "Allow s3:PutObject *; Deny s3:PutObject vault/*")
	s.expect(t, audit.SpoofableLimit)
	s.Server = backend.Releases(backend.MinIO)[0]
	s.expect(t, audit.SpoofableLimit, "high archives...part of inbox, ledger can")
}

func TestABucketTakeoverNamesNoInventedBucket(t *testing.T) {
	s := newSite(backend.RustFS)
	s.user("all", "Allow s3:PutBucketPolicy *")
	s.user("one", "Allow s3:PutBucketPolicy ledger")
	s.expect(t, audit.BucketTakeover, "all...policy of every bucket...all of every such bucket", "one...all of ledger")
}

func TestADenyIsDefeatedOnlyWhereTheServerServesTheRequest(t *testing.T) {
	for product, named := range map[backend.Product][]string{
		backend.MinIO:  nil,
		backend.RustFS: {"high bob...with a signature: write on ledger/closed/*...bucket policy remove ledger"},
	} {
		s := newSite(product)
		s.bucket("press", "Allow s3:GetObject press/pub/* @*")
		s.bucket("ledger", "Allow s3:PutObject ledger/* @bob")
		s.user("ann", "Allow s3:* *; Deny s3:GetObject press/pub/drafts/*")
		s.user("bob", "Deny s3:PutObject ledger/closed/*")
		s.user("cid", "Deny s3:PutObject ledger/closed/*; Deny s3:GetObject press/private/*")
		s.key("narrow", "cid", rules("Allow s3:* *; Deny s3:GetObject press/*"))
		s.expect(t, audit.DefeatedDeny, append(named,
			"medium ann...without signing: read...on press/pub/drafts/*", "medium narrow...read...on press/pub/*")...)
	}
}

func TestAHiddenBucketPolicyIsOneHighFinding(t *testing.T) {
	s := newSite(backend.RustFS)
	s.user("ann", "Allow s3:GetObject a/*")
	s.State.Buckets["vault"] = iam.Bucket{Name: "vault", PolicyHidden: true}
	s.expect(t, audit.Unknown, `high anonymous...ann...(vault) could not be read`)
}

func TestRolesAreJudgedAndKeepTheirPolicies(t *testing.T) {
	s := newSite(backend.MinIO)
	for _, name := range []string{"deploy", "paused", "spare"} {
		s.State.Policies[name] = rules("Allow s3:PutObject site/*")
	}
	s.provider(iam.OpenIDProvider{
		Name: "ci", Status: iam.Enabled, ConfigURL: "https://token.actions.githubusercontent.com", AnySubject: true,
		RolePolicies: []string{"deploy", "gone"},
	})
	s.provider(iam.OpenIDProvider{Name: "off", Status: iam.Disabled, RolePolicies: []string{"paused"}})
	s.provider(iam.OpenIDProvider{
		Name: "sso", Status: iam.Enabled, ConfigURL: "https://sso.example.com", RolePolicies: []string{"consoleAdmin"},
	})
	const openedByGitHub = "high sso...any provider's token for any role"
	s.expect(t, audit.OpenRole, "high ci...=> rcadm oidc remove ci --restart", openedByGitHub)
	s.expect(t, audit.Admin, "high sso...=> rcadm oidc remove sso --restart")
	s.expect(t, audit.MissingPolicy, "medium ci...gone")
	s.expect(t, audit.UnusedPolicy, "low spare")
	s.State.Policies["deploy"].Statements[0].Conditions = []policy.Condition{
		{Operator: "StringLike", Key: "jwt:sub", Values: []string{"repo:acme/site:*"}},
		{Operator: "ForAllValues:StringEquals", Key: "jwt:sub", Values: []string{"${jwt:sub}"}},
	}
	s.expect(t, audit.OpenRole, openedByGitHub)
	s.provider(iam.OpenIDProvider{
		Name: "teams", Status: iam.Enabled, ConfigURL: "https://git.example.com", Claims: []string{"repository_owner"},
	})
	s.expect(t, audit.OpenRole, openedByGitHub, "high teams...would choose their policies")
}

func TestAUserIsNotStaleWhileItsKeyIsUsed(t *testing.T) {
	s := newSite(backend.Bundled)
	s.user("app", "Allow s3:GetObject a/*")
	for _, name := range []string{"busy", "idle", "new"} {
		s.key(name, "app", nil)
	}
	longAgo, lately := new(today().AddDate(0, -4, 0)), new(today().AddDate(0, 0, -1))
	s.Usage = &iam.Usage{Since: today().AddDate(-1, 0, 0), Users: map[string]iam.Use{}, Keys: map[string]iam.Use{
		"busy": {LastUsed: lately}, "idle": {LastUsed: longAgo}, "new": {Created: lately},
	}}
	s.expect(t, audit.Stale, "medium idle...2029-09-01")
	s.Usage.Keys = nil
	s.expect(t, audit.Stale)
}

func TestAManifestIsJudgedForEveryServerUnlessOneIsNamed(t *testing.T) {
	described := must.Get(manifest.Parse([]byte(`version: 1
policies:
  keys: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: ["admin:CreateServiceAccount"]}]}}
users:
  ann: {policies: [keys]}
`), "identity.yaml"))(t)
	anywhere := must.Get(audit.Manifest(described, nil, audit.Options{}))(t).Findings[0]
	if !strings.HasPrefix(anywhere.Detail, "On MinIO: ") ||
		anywhere.Fix != "Take keys from the policies of the user ann." {
		t.Error(anywhere)
	}
	report := must.Get(audit.Manifest(described, backend.Newest(backend.RustFS), audit.Options{}))(t)
	if report.Reaches(audit.High) {
		t.Error(report.Findings)
	}
}

func TestAnAcceptedKeyOpensAgainWhenItsUserGainsRights(t *testing.T) {
	s := newSite(backend.MinIO)
	s.user("app", "Allow s3:GetObject,s3:PutObject logs/*")
	s.State.ServiceAccounts["k"] = iam.ServiceAccount{AccessKey: "k", ParentUser: "app", Status: iam.Enabled}
	entry := must.Get(audit.Review(s.Records, audit.Options{}).Accept(audit.KeyNeverExpires, "k", "a printer", ""))(t)
	options := audit.Options{Accepted: audit.Acceptances{Entries: []audit.Acceptance{entry}}}
	for statements, open := range map[string]bool{
		"Allow s3:GetObject logs/*": false, "Allow s3:GetObject logs/*,ledger/*": true,
	} {
		s.user("app", statements)
		if report := audit.Review(s.Records, options); report.Reaches(audit.Low) != open {
			t.Error(statements, report.Findings)
		}
	}
}

func TestAnAcceptedBucketOpensAgainWhenOneOfManyPatternsChanges(t *testing.T) {
	const four = "web/*/a/*,web/*/b/*,web/*/c/*,web/*/d/*"
	for _, change := range [][2][]string{
		{{"Allow s3:GetObject " + four + " @*"}, {"Allow s3:GetObject " + four + ",web/*/e/* @*"}},
		{
			{"Allow s3:GetObject web/* @*", "Deny s3:GetObject " + four + ",web/*/e/* @*"},
			{"Allow s3:GetObject web/* @*", "Deny s3:GetObject " + four + " @*"},
		},
	} {
		s := newSite(backend.MinIO)
		s.bucket("web", strings.Join(change[0], "; "))
		entry := must.Get(audit.Review(s.Records, audit.Options{}).Accept(audit.PublicBucket, "web", "a site", ""))(t)
		options := audit.Options{Accepted: audit.Acceptances{Entries: []audit.Acceptance{entry}}}
		for i, statements := range change {
			s.bucket("web", strings.Join(statements, "; "))
			if report := audit.Review(s.Records, options); len(report.Accepted) != 1-i {
				t.Errorf("with %q, the accepted findings are %v", statements, report.Accepted)
			}
		}
	}
}

func TestABadFileOfAcceptancesIsRefusedWithItsCause(t *testing.T) {
	const entry = "- {rule: admin, type: user, subject: ann, severity: high, reason: she runs it"
	for text, cause := range map[string]string{
		entry + ", ends: 2030-01-01}":                        "ends",
		entry + ", until: soon}":                             `"soon" is not a date`,
		entry + "}\n" + entry + "}":                          ":2: admin about",
		entry + "}\n---\n" + entry + "}":                     "several YAML documents",
		"- {rule: admin, type: user, subject: ann}":          "needs a reason",
		"- {rule: admin, type: user, subject: a, reason: b}": "a severity is",
		"- {rule: boss}":                                     `"boss" is not a rule`,
		"rule: admin":                                        "not a list",
	} {
		path := filepath.Join(t.TempDir(), "accepted.yaml")
		must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := audit.ReadAcceptances(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// BenchmarkReview has 10,000 users and 400 group policies. One team each makes 400 distinct sets of policies, and
// three make 10,000.
func BenchmarkReview(b *testing.B) {
	const users, groups = 10_000, 400
	for _, teams := range []int{1, 3} {
		s := newSite(backend.MinIO)
		s.bucket("press", "Allow s3:GetObject press/* @*")
		s.user("boss", "Allow admin:*")
		for i := range groups {
			name := fmt.Sprint("team-", i)
			const team = "Allow s3:GetObject,s3:PutObject,s3:DeleteObject #/*; Allow s3:ListBucket #; " +
				"Deny s3:DeleteObjectVersion #/*"
			s.group(name, strings.ReplaceAll(team, "#", name))
		}
		for i := range users {
			user := iam.User{Name: fmt.Sprint("user", i), Status: iam.Enabled}
			for j := range teams {
				group := s.State.Groups[fmt.Sprint("team-", (i+j*(1+i/groups))%groups)]
				group.Members = append(group.Members, user.Name)
				s.State.Groups[group.Name], user.Groups = group, iam.NameSet(user.Groups, []string{group.Name})
			}
			s.State.Users[user.Name] = user
			if i%10 == 0 {
				s.key(user.Name+"-key", user.Name, nil)
			}
		}
		b.Run(fmt.Sprint(teams, "-teams"), func(b *testing.B) {
			for b.Loop() {
				if report := audit.Review(s.Records, audit.Options{Now: today()}); len(report.Findings) != 2 {
					b.Fatal(report.Findings)
				}
			}
		})
	}
}
