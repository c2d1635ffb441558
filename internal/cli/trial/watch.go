package trial

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/httpapi"
)

const (
	lookEvery    = 50 * time.Millisecond
	lookPatience = 2 * time.Second
	// blip is how long a node may be unready with nothing said, as each is during a takeover.
	blip = 500 * time.Millisecond

	mostStatusBytes = 64 << 20
)

// state is what is known of a member. Of a NATS server, that is only whether it is down.
type state string

const (
	down     state = "down"
	starting state = "starting"
	active   state = cluster.Active
	standby  state = cluster.Standby
	unready  state = "unready"
	// serving is active or standby, on a bus whose keys hide which.
	serving state = "serving"
)

// sighting is what a node said of itself.
type sighting struct {
	child      *child
	asked, at  time.Time
	state      state
	problem    string
	natsLeader string
}

// watch looks at a node again and again, for as long as its process runs.
func watch(c *child, key string, sightings chan<- sighting, over <-chan struct{}) {
	// With a transport of its own, the client knows no proxy.
	web := &http.Client{Transport: &http.Transport{}, Timeout: lookPatience}
	defer web.CloseIdleConnections()
	for {
		select {
		case <-time.After(lookEvery):
		case <-c.ended:
			return
		}
		asked := time.Now()
		s, err := look(web, "http://"+c.member.address, key)
		if os.IsTimeout(err) {
			s.state, s.problem = unready, "it does not answer"
		} else if err != nil {
			continue // it is starting or ending, and its exit will say which
		}
		s.child, s.asked, s.at = c, asked, time.Now()
		select {
		case sightings <- s:
		case <-over:
			return
		}
	}
}

func look(web *http.Client, node, key string) (sighting, error) {
	code, body, err := get(web, node+httpapi.StatusPath, key)
	if err != nil {
		return sighting{}, err
	}
	var status httpapi.Status
	if code == http.StatusOK && json.Unmarshal(body, &status) == nil && status.Cluster != nil {
		if c := status.Cluster; c.Ready {
			return sighting{state: state(c.Role), natsLeader: c.NATS.Leader}, nil
		}
		return sighting{state: unready, problem: status.Cluster.Problem}, nil
	}
	var failure httpapi.Failure
	if code == http.StatusServiceUnavailable && json.Unmarshal(body, &failure) == nil && len(failure.Problems) > 0 && failure.Problems[0] != nil {
		return sighting{state: unready, problem: failure.Problems[0].Error()}, nil
	}
	keyed := code == http.StatusUnauthorized || code == http.StatusForbidden
	if code, _, err = get(web, node+"/readyz", ""); code == http.StatusOK && keyed {
		return sighting{state: serving}, err
	}
	return sighting{state: unready, problem: "see its log"}, err
}

func get(web *http.Client, url, key string) (code int, body []byte, err error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	answer, err := web.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer answer.Body.Close()
	body, err = io.ReadAll(io.LimitReader(answer.Body, mostStatusBytes))
	return answer.StatusCode, body, err
}

// see tells whatever is new in a sighting.
func (t *trial) see(s sighting) {
	m := s.child.member
	if m.child != s.child { // it has ended since
		return
	}
	if s.state != unready {
		m.doubtful = time.Time{}
	} else if m.doubtful.IsZero() {
		m.doubtful = s.asked
	}
	if s.state == unready && (m.state == starting || s.at.Sub(m.doubtful) < blip) {
		return
	}
	if s.state != m.state || s.state == active && m != t.active {
		was := m.state
		m.state = s.state
		t.story.changed(m, was, s)
	}
	if s.state != active {
		return
	}
	t.active, t.activeAt, t.activeDied = m, s.at, false
	if s.natsLeader != "" && s.natsLeader != t.natsLeader {
		t.natsLeader = s.natsLeader
		t.story.natsLeads()
	}
}
