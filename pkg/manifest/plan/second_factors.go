package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// enrolment is who has a second factor. No export holds one, so none can be copied.
type enrolment struct {
	// users may have one: all that were asked about, if hidden is set.
	users  []string
	hidden bool
}

func readEnrolment(ctx context.Context, admin *client.Client, users []string) (enrolment, error) {
	enrolled, err := admin.SecondFactors(ctx, users)
	switch {
	case errors.Is(err, iam.Unsupported):
		return enrolment{}, nil
	case errors.Is(err, iam.AccessDenied):
		return enrolment{users: users, hidden: true}, nil
	default:
		return enrolment{users: enrolled}, err
	}
}

// String names what is lost.
func (e enrolment) String() string {
	if e.hidden {
		return "any second factors, which the caller may not read (admin:GetUser)"
	}
	return "the second factors of " + phrase.Some(e.users, namesShown)
}

// noteLeftOut tells whoever exports that the users' second factors stay behind.
func (e enrolment) noteLeftOut(notes *noteList) {
	if len(e.users) > 0 {
		notes.addf("the export leaves out %s; on another server, each must enrol again", e)
	}
}

// compareSecondFactors finds the users whose secret this copy would put where it works without a code.
func (c *copier) compareSecondFactors(ctx context.Context, onSource enrolment) error {
	copied := common(onSource.users, sortedNames(c.source.Users))
	onTarget, err := readEnrolment(ctx, c.current.admin, common(copied, sortedNames(c.current.Users)))
	if err != nil {
		return err
	}
	lost := enrolment{users: copied, hidden: onSource.hidden}
	if !onTarget.hidden {
		lost.users = iam.Without(copied, onTarget.users)
	}
	if len(lost.users) > 0 {
		c.exceptions.addf("not copied: %s", lost)
	}
	c.losingSecondFactor.hidden = lost.hidden
	for _, change := range c.changes {
		enables := change.touches(FieldStatus) && c.desired.Users[change.Name].Status == iam.Enabled
		secretStartsWorking := change.Action == Create || change.touches(FieldSecret) || enables
		if change.Kind == KindUser && secretStartsWorking && slices.Contains(lost.users, change.Name) {
			c.losingSecondFactor.users = append(c.losingSecondFactor.users, change.Name)
		}
	}
	return nil
}

// diffSecondFactors returns the users of both servers whose secret gets a session without a code on the second alone.
func diffSecondFactors(enrolled [2]enrolment, sides accessSides, names [2]string, exceptions *noteList) []AccessChange {
	if enrolled[0].hidden || enrolled[1].hidden {
		exceptions.addf("not compared: %s", enrolment{hidden: true})
		return nil
	}
	users := common(sortedNames(sides.before.State.Users), sortedNames(sides.after.State.Users))
	onlyOn := func(side int) []string {
		return common(users, iam.Without(enrolled[side].users, enrolled[1-side].users))
	}
	if added := onlyOn(1); len(added) > 0 {
		exceptions.addf("only on %s: %s", names[1], enrolment{users: added})
	}
	change := access.Change{Comparison: unknownGain("it has a second factor only on " + names[0])}
	for _, name := range onlyOn(0) {
		change.Identities = append(change.Identities, access.Identity{Type: string(iam.TypeUser), Name: name})
	}
	if len(change.Identities) == 0 {
		return nil
	}
	return []AccessChange{{Change: change}}
}

// withSecondFactorError adds to a refusal of wider access, which may be nil, the users who lose a second factor.
// One option accepts both, so whoever gives it must have seen both.
func (c *copier) withSecondFactorError(wider error) error {
	lost := c.losingSecondFactor
	if len(lost.users) == 0 {
		return wider
	}
	reason := "these users have a second factor on the source, and would have none on the target: "
	if lost.hidden {
		reason = "these users may have a second factor on the source, which the caller may not read (admin:GetUser), " +
			"and would have none on the target: "
	}
	reason += strings.Join(lost.users, ", ")
	if wider != nil {
		refusal := *iam.AsError(wider)
		refusal.Message += "\nAlso, " + reason
		return &refusal
	}
	return iam.Errorf(iam.Unsupported, "nothing was written, since %s", reason).
		WithHint("Enrol them on the target first, or accept the wider access.").
		WithRemedy(iam.RemedyAcceptNoSecondFactor, "")
}
