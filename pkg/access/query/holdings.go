package query

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Holder names whose access is wanted. On a live server, the zero value is the caller.
type Holder struct {
	// Name is a user, key, session, role or group.
	// If a user and a group share it, the user is meant unless Group is set.
	Name  string
	Group bool
	// Anonymous stands for anybody who does not sign a request.
	Anonymous bool
}

// Overview is what some identities may do.
type Overview struct {
	// Access has an entry for each set of identities that have the same rights through the same policies.
	Access []Entry `json:"access"`
	// Notes says what could not be read.
	Notes []string `json:"notes"`
}

// Entry is the rights that some identities share, with a row for each bucket or prefix.
type Entry struct {
	Identities []access.Identity `json:"identities"`
	Rows       []Row             `json:"rows"`
	// Doubt says why Rows may be incomplete, as a clause.
	Doubt string `json:"doubt,omitzero"`
}

// Row is the rights that hold in one place on the same conditions.
type Row struct {
	Place      access.Place `json:"place"`
	Conditions []string     `json:"conditions"`
	Rights     []Right      `json:"rights"`
}

// Right is one verb of a Row.
type Right struct {
	Verb  access.Verb `json:"verb"`
	Calls []string    `json:"calls"`
	// Through names the policies that give it, such as "ledger-read (group finance)".
	Through          []string `json:"through"`
	DestroysVersions bool     `json:"destroysVersions"`
	Admin            bool     `json:"admin"`
}

// AccessOf returns all that one user, key, session, group or role may do. The overview has one entry.
func AccessOf(ctx context.Context, source Source, holder Holder, now time.Time) (Overview, error) {
	now = orPresent(now)
	snapshot, subject, err := source.holder(ctx, holder, now)
	if err != nil {
		return Overview{}, err
	}
	identity, set := subject.Identity(), snapshot.SetOf(subject)
	if subject.Type == access.TypeGroup {
		set = snapshot.GroupSet(holder.Name)
	}
	notes := slices.Concat(snapshot.Notes, releaseNote(snapshot), snapshot.SpoofingNotes("", set),
		snapshot.EscapeNotes(), snapshot.WideningNotes(subject))
	if subject.Unsettled != "" {
		notes = append(notes, "It may have more than this, or less. Not seen: "+subject.Unsettled+".")
	} else if subject.Hidden != "" {
		notes = append(notes, "This is the most that it can have. Not seen: "+subject.Hidden+".")
	}
	holding := access.Holding{Identities: []access.Identity{identity}, Summary: access.NewEngine(now).Summarize(set)}
	return Overview{Access: []Entry{EntryOf(holding)}, Notes: append([]string{}, notes...)}, nil
}

// AccessTo returns everybody who may do anything in a bucket. The anonymous caller comes first.
func AccessTo(ctx context.Context, source Source, bucket string, now time.Time) (Overview, error) {
	if err := iam.CheckBucketName(bucket); err != nil {
		return Overview{}, err
	}
	now = orPresent(now)
	snapshot, err := source.snapshot(ctx, bucket, now)
	if err != nil {
		return Overview{}, err
	}
	overview := Overview{Access: []Entry{}, Notes: []string{}}
	notes := slices.Concat(snapshot.Notes, releaseNote(snapshot))
	if _, exists := snapshot.State.Buckets[bucket]; !exists {
		notes = append(notes, "There is no bucket "+bucket+". This is who could use one of that name.")
	}
	// Those whose policies differ only in what they say of other buckets share an entry.
	index, sets := map[string]int{}, snapshot.Sets()
	var listed []access.Set
	for _, holding := range snapshot.Holdings(access.NewEngineIn(bucket, now), sets) {
		holding.Rights = slices.DeleteFunc(slices.Clone(holding.Rights), func(right access.Right) bool {
			return right.Place.Path == ""
		})
		if len(holding.Rights) == 0 && holding.Doubt == "" {
			continue
		}
		listed = append(listed, sets[holding.Identities[0]])
		entry := EntryOf(holding)
		key, _ := json.Marshal(Entry{Rows: entry.Rows, Doubt: entry.Doubt}) // It holds only text and flags.
		if at, known := index[string(key)]; known {
			overview.Access[at].Identities = append(overview.Access[at].Identities, entry.Identities...)
		} else {
			index[string(key)], overview.Access = len(overview.Access), append(overview.Access, entry)
		}
	}
	notes = slices.Concat(notes, snapshot.SpoofingNotes(bucket, listed...), snapshot.EscapeNotes())
	overview.Notes = append(overview.Notes, notes...)
	return overview, nil
}

// Snapshot reads all that a source holds, for questions that this package does not ask.
func Snapshot(ctx context.Context, source Source, now time.Time) (*access.Snapshot, error) {
	return source.snapshot(ctx, "*", orPresent(now))
}

// EntryOf arranges a holding as rows. It leaves out what a caller does to its own account, which any policy allows.
func EntryOf(holding access.Holding) Entry {
	rights := slices.DeleteFunc(slices.Clone(holding.Rights), func(right access.Right) bool {
		return right.Verb == access.OwnAccount
	})
	entry := Entry{Identities: holding.Identities, Rows: []Row{}, Doubt: holding.Doubt}
	for _, row := range access.Rows(rights) {
		listed := Row{Place: row.Place, Conditions: iam.NameSet(row.Conditions)}
		for _, right := range row.Rights {
			listed.Rights = append(listed.Rights, Right{
				Verb: right.Verb, Calls: right.Calls, Through: sourceNames(right.Sources),
				DestroysVersions: right.DestroysVersions, Admin: right.Admin,
			})
		}
		entry.Rows = append(entry.Rows, listed)
	}
	return entry
}

func sourceNames(sources []iam.Source) []string {
	names := make([]string, len(sources))
	for i, source := range sources {
		switch {
		case source.Own:
			names[i] = "its own policy"
		case source.Bucket != "":
			names[i] = "the policy of bucket " + source.Bucket
		case source.Group != "":
			names[i] = source.Policy + " (group " + source.Group + ")"
		default:
			names[i] = source.Policy
		}
	}
	return iam.NameSet(names)
}

func releaseNote(snapshot *access.Snapshot) []string {
	if len(snapshot.Server.Candidates()) == 1 {
		return nil
	}
	return []string{"Not seen: the server's version. These are the rights on " +
		snapshot.Server.Title() + " " + string(snapshot.Server.Release) + ", and an older release may differ."}
}

// findHolder returns a group as a subject of the type access.TypeGroup.
func findHolder(snapshot *access.Snapshot, holder Holder) (access.Subject, error) {
	if holder.Anonymous {
		return access.Anonymous(), nil
	}
	if !holder.Group {
		subject, err := snapshot.Find(holder.Name)
		if !errors.Is(err, iam.NoSuchUser) {
			return subject, err
		}
	}
	if group, exists := snapshot.State.LDAPGroup(holder.Name); exists {
		return snapshot.Find(group.Name)
	}
	if _, exists := snapshot.State.Groups[holder.Name]; exists {
		return access.Subject{Credential: iam.Credential{Type: access.TypeGroup}, Label: holder.Name}, nil
	}
	if holder.Group {
		return access.Subject{}, iam.Errorf(iam.NoSuchGroup, "there is no group %q", holder.Name)
	}
	return access.Subject{}, iam.Errorf(iam.NoSuchUser, "there is no user, key, group or role %q", holder.Name).
		WithHint("Name a key by its access key, or as USER/NAME.")
}

func findInWhole(
	ctx context.Context, source Source, holder Holder, now time.Time,
) (*access.Snapshot, access.Subject, error) {
	snapshot, err := source.snapshot(ctx, "*", now)
	if err != nil {
		return nil, access.Subject{}, err
	}
	subject, err := findHolder(snapshot, holder)
	return snapshot, subject, err
}

func (l live) snapshot(ctx context.Context, buckets string, _ time.Time) (*access.Snapshot, error) {
	return fetchAll(ctx, l.admin, buckets)
}

// holder reads only the holder's own records where it can, so that a caller without admin rights may ask about itself.
func (l live) holder(ctx context.Context, holder Holder, now time.Time) (*access.Snapshot, access.Subject, error) {
	if holder.Group || holder.Anonymous ||
		strings.Contains(holder.Name, "/") && !strings.HasPrefix(holder.Name, "arn:") {
		return findInWhole(ctx, l, holder, now)
	}
	ctx, end := l.admin.BeginReads(ctx, "holdings", holder.Name)
	defer end()
	l.admin.ExpectBucketPolicies(ctx)
	var snapshot *access.Snapshot
	var subject access.Subject
	var buckets bucketRecords
	err := parallel.All(
		func() (err error) { snapshot, subject, err = fetchIdentity(ctx, l.admin, holder.Name); return err },
		func() error {
			server, err := l.admin.Server(ctx)
			if err != nil || !server.BucketPolicies.ReachSigned() {
				return err
			}
			return buckets.fetchMatching(ctx, l.admin, "*")
		},
	)
	if errors.Is(err, iam.NoSuchUser) {
		return findInWhole(ctx, l, holder, now)
	}
	if err != nil {
		return nil, subject, err
	}
	snapshot.State.Buckets = buckets.found
	snapshot.Notes = append(snapshot.Notes, buckets.notes()...)
	snapshot, subject = l.withSignIn(ctx, "*", snapshot, subject)
	if _, known := snapshot.State.Users[subject.User]; !known && !subject.Root && subject.Federation == nil {
		subject.Hidden = "the rights of " + subject.User + ", which is not one of the server's own users"
	}
	return snapshot, subject, nil
}

func (o offline) snapshot(_ context.Context, _ string, now time.Time) (*access.Snapshot, error) {
	snapshot, err := snapshotOf(o.manifest, o.server, now)
	if err != nil {
		return nil, err
	}
	snapshot.Notes = []string{notInManifest}
	if len(o.others) > 0 {
		snapshot.Notes = append(snapshot.Notes,
			"These are the rights on the bundled server. MinIO and RustFS differ, above all on old versions.")
	}
	return snapshot, nil
}

func (o offline) holder(ctx context.Context, holder Holder, now time.Time) (*access.Snapshot, access.Subject, error) {
	if holder == (Holder{}) {
		return nil, access.Subject{}, iam.Errorf(iam.InvalidInput, "a manifest has no caller").
			WithHint("Name the user, key or group to ask about.")
	}
	return findInWhole(ctx, o, holder, now)
}
