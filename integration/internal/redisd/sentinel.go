package redisd

import (
	"fmt"
	"strconv"

	"github.com/redis/rueidis"
)

// MasterSet is the name under which the sentinels know their group.
const MasterSet = "shop"

// Sentinel is a Group that three sentinels watch, with a quorum of two.
type Sentinel struct {
	*Group
	Sentinels []*Server
}

// StartSentinel starts a primary, its replicas and the sentinels, and waits
// until they are able to fail over.
func StartSentinel(config Config, replicas int) (*Sentinel, error) {
	group, err := StartGroup(config, replicas)
	if err != nil {
		return nil, err
	}
	config.Directives = []string{
		fmt.Sprintf("sentinel monitor %s %s %d 2", MasterSet, host, group.Primary.Port),
		fmt.Sprintf("sentinel down-after-milliseconds %s %d", MasterSet, config.failAfterMillis()),
		fmt.Sprintf("sentinel failover-timeout %s %d", MasterSet, 3*config.failAfterMillis()),
	}
	s := &Sentinel{Group: group}
	if s.Sentinels, err = startMany(3, Server{config: config, sentinel: true}); err == nil {
		err = s.AwaitAgreement()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// AwaitAgreement waits until every sentinel names Primary as the primary, and
// knows the replicas and the other sentinels.
func (s *Sentinel) AwaitAgreement() error {
	want := map[string]string{
		"flags":               "master",
		"port":                strconv.Itoa(s.Primary.Port),
		"num-slaves":          strconv.Itoa(len(s.Replicas)),
		"num-other-sentinels": strconv.Itoa(len(s.Sentinels) - 1),
	}
	return await(func() error {
		for _, sentinel := range s.Sentinels {
			reply, err := sentinel.Do("SENTINEL", "MASTER", MasterSet)
			if err != nil {
				return err
			}
			view, err := reply.AsStrMap()
			if err != nil {
				return err
			}
			for field, value := range want {
				if view[field] != value {
					return fmt.Errorf("redisd: sentinel %s has %s %s, not %s", sentinel.Addr, field, view[field], value)
				}
			}
		}
		return nil
	})
}

// AwaitReplicas waits until every sentinel has seen each replica act as one. They look only every ten seconds,
// and one that still takes a demoted primary for a stray primary would undo its next promotion.
func (s *Sentinel) AwaitReplicas() error {
	return await(func() error {
		for _, sentinel := range s.Sentinels {
			reply, err := sentinel.Do("SENTINEL", "REPLICAS", MasterSet)
			if err != nil {
				return err
			}
			replicas, err := reply.ToArray()
			if err != nil {
				return err
			}
			for _, replica := range replicas {
				view, err := replica.AsStrMap()
				if err != nil {
					return err
				}
				if view["role-reported"] != "slave" {
					return fmt.Errorf("redisd: sentinel %s takes %s for a %s", sentinel.Addr, view["name"], view["role-reported"])
				}
			}
		}
		return nil
	})
}

// ClientOption returns the options for a client that asks the sentinels.
func (s *Sentinel) ClientOption() rueidis.ClientOption {
	option := clientOption(s.Sentinels...)
	option.Sentinel.MasterSet = MasterSet
	return option
}

// Close kills the servers and removes their files.
func (s *Sentinel) Close() {
	closeAll(s.Sentinels)
	s.Group.Close()
}
