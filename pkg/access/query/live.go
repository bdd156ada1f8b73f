package query

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Live returns the Source that reads a running server. Each question fetches what it needs afresh.
func Live(admin *client.Client) Source { return live{admin} }

type live struct{ admin *client.Client }

func (l live) canI(ctx context.Context, as string, question access.Question) (access.Answer, error) {
	snapshot, subject, err := FetchOne(ctx, l.admin, as, possibleBucket(question.Bucket())...)
	if errors.Is(err, iam.NoSuchUser) && mayBeClaimRole(as) {
		snapshot, err = fetchAll(ctx, l.admin, question.Bucket())
		if err == nil {
			subject, err = snapshot.Find(as)
		}
	}
	if err != nil {
		return access.Answer{}, err
	}
	snapshot, subject = l.withSignIn(ctx, question.Bucket(), snapshot, subject)
	return snapshot.CanI(subject, question)
}

func (l live) canAnybody(ctx context.Context, question access.Question) (access.Answer, error) {
	snapshot := &access.Snapshot{State: iam.NewState()}
	var buckets bucketRecords
	err := parallel.All(
		func() (err error) { snapshot.Server, err = l.admin.Server(ctx); return err },
		func() error { return buckets.fetchNamed(ctx, l.admin, possibleBucket(question.Bucket())) },
	)
	if err != nil {
		return access.Answer{}, err
	}
	snapshot.State.Buckets = buckets.found
	return snapshot.CanI(access.Anonymous(), question)
}

func (l live) whoCan(ctx context.Context, question access.Question) (access.Roster, error) {
	snapshot, err := fetchAll(ctx, l.admin, question.Bucket())
	if err != nil {
		return access.Roster{}, err
	}
	return snapshot.WhoCan(question)
}

// FetchOne reads the records of one user, key, session or role, and no others, for asking many questions about it.
// An empty name means the caller. The answers heed the policies of the buckets that are named here, and of no others.
func FetchOne(
	ctx context.Context, admin *client.Client, name string, buckets ...string,
) (snapshot *access.Snapshot, subject access.Subject, err error) {
	var records bucketRecords
	err = parallel.All(
		func() (err error) { snapshot, subject, err = fetchIdentity(ctx, admin, name); return err },
		func() error { return records.fetchNamed(ctx, admin, buckets) },
	)
	if err != nil {
		return nil, access.Subject{}, err
	}
	snapshot.State.Buckets = records.found
	return snapshot, subject, nil
}

func fetchIdentity(ctx context.Context, admin *client.Client, name string) (*access.Snapshot, access.Subject, error) {
	if strings.HasPrefix(name, "arn:") {
		return fetchRole(ctx, admin, name)
	}
	snapshot := &access.Snapshot{}
	var records client.Access
	err := parallel.All(
		func() (err error) { records, err = admin.Access(ctx, name); return err },
		func() (err error) { snapshot.Server, err = admin.Server(ctx); return err },
	)
	if err != nil {
		return nil, access.Subject{}, err
	}
	snapshot.State = records.State
	if _, merged := records.State.Policies[client.MergedPolicyName]; merged {
		snapshot.Notes = append(snapshot.Notes,
			"The policies could not be told by name, so the server's merger of them was used.")
		if mayFollowLaterSignIn(snapshot, records.Credential) {
			snapshot.Notes = append(snapshot.Notes, "If claims named these policies and the person has signed in "+
				"since, MinIO applies the policies of that sign-in instead.")
		}
	} else if records.GroupsMayDiffer {
		snapshot.Notes = append(snapshot.Notes, "This goes by the person's present groups. "+
			"A key or session keeps its earlier ones until MinIO next compares with the directory.")
	}
	if signIn := records.Credential.LDAP; signIn != nil && !signIn.AllGroups {
		err = noteUnseenGroups(ctx, admin, snapshot)
	}
	subject := access.Subject{
		Credential: records.Credential, Hidden: records.Hidden, Unsettled: records.Unsettled,
		GroupsMayDiffer: records.GroupsMayDiffer,
	}
	return snapshot, subject, err
}

func mayFollowLaterSignIn(snapshot *access.Snapshot, credential iam.Credential) bool {
	hasRole := credential.Federation != nil && len(credential.Federation.Claims["roleArn"]) > 0
	return snapshot.Server.Federation.LatestSignInDecides && iam.IsOpenIDUser(credential.User) && !hasRole
}

func fetchRole(ctx context.Context, admin *client.Client, arn string) (*access.Snapshot, access.Subject, error) {
	ctx, end := admin.BeginReads(ctx, "role", arn)
	defer end()
	snapshot := &access.Snapshot{State: iam.NewState()}
	var settings RoleSettings
	err := parallel.All(
		func() (err error) { snapshot.Server, err = admin.Server(ctx); return err },
		func() (err error) { settings, err = FetchRoleSettings(ctx, admin); return err },
	)
	if err != nil {
		return nil, access.Subject{}, err
	}
	snapshot.Roles = settings.Roles(snapshot)
	subject, err := snapshot.Find(arn)
	if errors.Is(err, iam.NoSuchUser) {
		err = iam.AsError(err).WithHint("See the roles with: rcadm plugin info, and rcadm oidc list")
	}
	if err != nil {
		return nil, subject, err
	}
	snapshot.State.Policies, err = fetchPolicies(ctx, admin, subject.Federation.Policies)
	return snapshot, subject, err
}

// fetchPolicies reads policies by name, and leaves out those that do not exist.
func fetchPolicies(ctx context.Context, admin *client.Client, names []string) (map[string]*policy.Document, error) {
	fetched := make([]iam.Policy, len(names))
	var group errgroup.Group
	for i, name := range names {
		group.Go(func() (err error) {
			fetched[i], err = admin.Policy(ctx, name)
			if errors.Is(err, iam.NoSuchPolicy) {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	documents := map[string]*policy.Document{}
	for i, name := range names {
		if fetched[i].Document != nil {
			documents[name] = fetched[i].Document
		}
	}
	return documents, err
}

// FetchAll reads all of a server's users, keys, roles and bucket policies, for asking many questions about them.
func FetchAll(ctx context.Context, admin *client.Client) (*access.Snapshot, error) {
	return fetchAll(ctx, admin, "*")
}

// Records are a snapshot, with the settings behind its roles.
type Records struct {
	*access.Snapshot
	Settings RoleSettings
	// BucketsHidden and RolesHidden say that the server refused to list them all.
	BucketsHidden, RolesHidden bool
}

// FetchRecords is FetchAll for those who must know where the roles come from, and what is missing.
func FetchRecords(ctx context.Context, admin *client.Client) (Records, error) {
	return fetchRecords(ctx, admin, "*")
}

func fetchAll(ctx context.Context, admin *client.Client, bucketPattern string) (*access.Snapshot, error) {
	records, err := fetchRecords(ctx, admin, bucketPattern)
	return records.Snapshot, err
}

// fetchRecords reads the buckets that a pattern may stand for, and none if it is empty.
func fetchRecords(ctx context.Context, admin *client.Client, bucketPattern string) (Records, error) {
	ctx, end := admin.BeginReads(ctx, "records", bucketPattern)
	defer end()
	var (
		snapshot    access.Snapshot
		caller      client.Identity
		records     client.Snapshot
		settings    RoleSettings
		settingsErr error
		buckets     bucketRecords
	)
	err := parallel.All(
		func() (err error) { caller, err = admin.WhoAmI(ctx); return err },
		func() (err error) { snapshot.Server, err = admin.Server(ctx); return err },
		func() (err error) { records, err = admin.State(ctx, client.StateOptions{}); return err },
		func() error { settings, settingsErr = FetchRoleSettings(ctx, admin); return nil },
		func() error { return buckets.fetchMatching(ctx, admin, bucketPattern) },
	)
	if err != nil {
		return Records{}, err
	}
	snapshot.State, snapshot.SignIns = records.State, records.SignIns
	snapshot.State.Buckets = buckets.found
	snapshot.Notes = buckets.notes()
	snapshot.Roles = settings.Roles(&snapshot)
	if caller.Type == iam.TypeRoot {
		snapshot.Root = caller.User
	}
	note := func(text string) { snapshot.Notes = append(snapshot.Notes, text) }
	if !records.HasEveryKey {
		note("Not seen: keys that belong to an identity provider's users, which only the server's export lists.")
	}
	if errors.Is(settingsErr, iam.AccessDenied) {
		note("Not seen: roles, as these credentials may not read the server's settings.")
	} else if settingsErr != nil {
		return Records{}, settingsErr
	}
	if records.HasDirectory {
		note("A directory's group stands for all of its members. Those without a policy or key of their own " +
			"are not listed.")
	}
	if err := cmp.Or(noteUnseenGroups(ctx, admin, &snapshot), noteShedDenies(ctx, admin, &snapshot)); err != nil {
		return Records{}, err
	}
	note("Sessions are not listed. Each has the policies of its user or role.")
	return Records{
		Snapshot: &snapshot, Settings: settings, RolesHidden: settingsErr != nil,
		BucketsHidden: buckets.unlisted || buckets.filtered,
	}, nil
}
