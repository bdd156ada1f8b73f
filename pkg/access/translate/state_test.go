package translate_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// newServer returns a server with some policies, in short form, and users with the policies that are listed for them.
func newServer(on *backend.Server, policies, users map[string]string) *access.Snapshot {
	state := iam.NewState()
	state.Policies = policy.Builtins(on)
	for name, statements := range policies {
		state.Policies[name] = expand(statements)
	}
	for name, held := range users {
		state.Users[name] = iam.User{Name: name, Status: iam.Enabled, Policies: iam.NameSet(strings.Fields(held))}
	}
	return &access.Snapshot{Server: on, State: state}
}

// copied returns the target once the source has been translated onto it.
func copied(source, target *access.Snapshot) *access.Snapshot {
	state := translate.State(source, target, translate.Options{}).State
	maps.Copy(state.Policies, policy.Builtins(target.Server))
	return &access.Snapshot{Server: target.Server, State: state}
}

func differences(source, target *access.Snapshot) []access.Change {
	return access.NewEngine(time.Time{}).CompareAll(source.Sets(), target.Sets())
}

func copyExactly(t *testing.T, source *access.Snapshot, to string) *access.Snapshot {
	t.Helper()
	target := copied(source, newServer(server(t, to), nil, nil))
	for _, change := range differences(source, target) {
		t.Errorf("%v gain %v and lose %v %s", change.Identities, change.Gains, change.Losses, change.Doubt)
	}
	return target
}

func TestAnAddedDenySparesWhatAnotherPolicyAllows(t *testing.T) {
	target := copyExactly(t, newServer(server(t, "rustfs"),
		map[string]string{"deletes": "Allow DeleteObject on b/*", "purges": "Allow DeleteObjectVersion on b/tmp/*"},
		map[string]string{"amy": "deletes", "bob": "deletes purges"}), "minio")
	if users := target.State.Users; !slices.Equal(users["amy"].Policies, []string{"deletes"}) ||
		slices.Contains(users["bob"].Policies, "deletes") {
		t.Errorf("the users are %+v", users)
	}
}

func TestADenyIsTranslatedForTheAllowsThatItMeets(t *testing.T) {
	// On MinIO the Deny leaves the listing of versions to whoever is allowed that by name.
	const hides = "Deny ListBucket on b if StringLike s3:prefix secret/*"
	policies := map[string]string{
		"lists": "Allow ListBucket on b", "hides": hides, "both": "Allow ListBucket,ListBucketVersions on b; " + hides,
	}
	users := map[string]string{"amy": "lists hides", "bob": "both"}
	copyExactly(t, newServer(server(t, "minio"), policies, users), "rustfs")
}

func TestACopiedDenyBindsWhoeverGetsItLater(t *testing.T) {
	for _, way := range []struct{ from, to, hides, early, later string }{
		{"minio", "rustfs", "Deny ListBucket on b", "Allow s3:* on b", "Allow ListBucket on b"},
		{"minio", "rustfs", "Deny ListBucketVersions on b", "Allow s3:* on b", "Allow ListBucketVersions on b"},
		{"rustfs", "minio", "Deny ListBucket,ListBucketVersions on b", "Allow ListBucket on b", "Allow List* on b"},
	} {
		policies := map[string]string{"hides": way.hides, "early": way.early, "later": way.later}
		source := newServer(server(t, way.from), policies, map[string]string{"amy": "early hides"})
		target := copied(source, newServer(server(t, way.to), nil, nil))
		newcomer := iam.User{Name: "bob", Status: iam.Enabled, Policies: []string{"hides", "later"}}
		source.State.Users["bob"], target.State.Users["bob"] = newcomer, newcomer
		for _, change := range differences(source, target) {
			if change.MayGain() {
				t.Errorf("with %q from %s, %v gain %v", way.hides, way.from, change.Identities, change.Gains)
			}
		}
	}
}

func TestBuiltinPoliciesGoThereAndBack(t *testing.T) {
	source := newServer(server(t, "minio"), nil, map[string]string{"amy": "readonly", "bob": "writeonly"})
	there := copyExactly(t, source, "rustfs")
	held := there.State.Users
	if held["amy"].Policies[0] != "readonly-copied" || held["bob"].Policies[0] != "writeonly" {
		t.Errorf("the users are %+v", held)
	}
	if back := copyExactly(t, there, "minio").State; back.Users["amy"].Policies[0] != "readonly" {
		t.Errorf("the users are %+v", back.Users)
	}
}

func TestTheWayBackKeepsTheOriginalText(t *testing.T) {
	policies := map[string]string{"p": "Allow Get*,List* on b/*"}
	source := newServer(server(t, "minio"), policies, map[string]string{"amy": "p"})
	back := copied(copyExactly(t, source, "rustfs"), source)
	if got := back.State.Policies["p"]; !policy.Equal(got, source.State.Policies["p"]) {
		t.Errorf("got %s", text(t, got))
	}
}

func TestAKeysPolicyIsPackedToFit(t *testing.T) {
	source := newServer(server(t, "minio"), nil, map[string]string{"amy": "readwrite"})
	var statements []string
	for i := range 35 {
		statements = append(statements, fmt.Sprintf("Allow GetObject,DeleteObject on bucket-%d/*", i))
	}
	own := expand(strings.Join(statements, "; "))
	source.State.ServiceAccounts["key"] = iam.ServiceAccount{
		AccessKey: "key", ParentUser: "amy", Status: iam.Enabled, Policy: own,
	}
	translated := copyExactly(t, source, "rustfs").State.ServiceAccounts["key"].Policy
	for _, document := range []*policy.Document{own, translated} {
		if err := iam.CheckPolicySize(document, iam.MaxKeyPolicySize); err != nil {
			t.Error(err)
		}
	}
}

func TestABucketPolicyKeepsItsCallers(t *testing.T) {
	withBucket := func(on string) *access.Snapshot {
		source := newServer(server(t, on),
			map[string]string{"reads": "Allow GetObjectVersion on *", "other": "Allow GetBucketPolicy on c"},
			map[string]string{"amy": "reads", "bob": "other", "eve": "other"})
		stored := expand("Allow GetObject on b/*; Deny GetObject,GetObjectVersion on b/private/*; " +
			"Allow PutObjectRetention on b/*")
		for i, principal := range []string{"*", "*", "bob"} {
			stored.Statements[i].Principals = []string{principal}
		}
		source.State.Buckets["b"] = iam.Bucket{Name: "b", Policy: stored}
		return source
	}
	for _, way := range []string{"minio rustfs", "rustfs minio", "minio rcadm"} {
		t.Run(way, func(t *testing.T) {
			from, to, _ := strings.Cut(way, " ")
			source := withBucket(from)
			target := copyExactly(t, source, to)
			if err := target.State.Buckets["b"].Policy.CheckBucket(target.Server, "b"); err != nil {
				t.Error(err)
			}
		})
	}
}

// BenchmarkPlanningACopy translates and compares 10,000 users, each in up to three of 400 groups with a policy each.
func BenchmarkPlanningACopy(b *testing.B) {
	shapes := []string{
		"Allow ListBucket,GetObject,PutObject,DeleteObject on B,B/*", "Allow s3:* on B/*", "Allow GetObject on B/*",
		"Allow s3:* on B,B/*; Deny DeleteObject on B/*", "Allow GetObject,PutObject on B/${aws:username}/*",
	}
	for _, way := range []string{"minio rustfs", "rustfs minio"} {
		for _, groups := range []int{1, 3} {
			b.Run(fmt.Sprint(way, " groups=", groups), func(b *testing.B) {
				from, to, _ := strings.Cut(way, " ")
				source, target := newServer(server(b, from), nil, nil), newServer(server(b, to), nil, nil)
				for i := range 400 {
					name := fmt.Sprint("team", i)
					named := strings.NewReplacer(" B", " "+name, ",B", ","+name)
					source.State.Policies[name] = expand(named.Replace(shapes[i%len(shapes)]))
					source.State.Groups[name] = iam.Group{Name: name, Status: iam.Enabled, Policies: []string{name}}
				}
				random := rand.New(rand.NewPCG(1, 0))
				for i := range 10_000 {
					user := iam.User{Name: fmt.Sprint("user", i), Status: iam.Enabled}
					for range 1 + random.IntN(groups) {
						user.Groups = iam.NameSet(user.Groups, []string{fmt.Sprint("team", random.IntN(400))})
					}
					source.State.Users[user.Name] = user
				}
				for b.Loop() {
					differences(source, copied(source, target))
				}
			})
		}
	}
}
