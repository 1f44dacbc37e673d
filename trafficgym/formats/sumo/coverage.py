"""Every element, attribute and option of SUMO's files, in one of three classes: simulated; with no
effect on traffic; or noted at load, because it would change the result.

Names are separated by spaces, and `*` in one stands for any text. Among the noted, `name=a|b` gives
the values that need no note: the default, and any that is simulated.
"""

from typing import NamedTuple


class Attributes(NamedTuple):
    simulated: str = ""
    no_effect: str = ""
    noted: str = ""
    noted_values: str = ""  # `name=a|b`: the values of a simulated attribute that are not


# Elements that have no effect, with all that they hold. netconvert has worked prohibitions into
# the right of way; probes and the other detectors only write output.
NO_EFFECT = """
    location prohibition meso laneType metadata poly poi access vTypeProbe routeProbe edgeData
    laneData timedEvent instantInductionLoop
    e3Detector entryExitDetector overheadWireSegment overheadWire overheadWireClamp
    tractionSubstation
"""

# Elements that are noted, with all that they hold, and what the note calls them.
NOTED = {
    "ride": "passengers, who are left out from their first ride on",
    "container containerFlow": "containers",
    "condition assignment function": "a programme's own switching conditions",
    "calibrator": "calibrators, which add and remove vehicles",
    "vaporizer": "vaporizers, which remove vehicles",
    "railSignalConstraints deadlock": "constraints on rail signals",
    "destProbReroute routeProbReroute viaProbReroute parkingAreaReroute overtakingReroute "
    "stationReroute": "rerouters that hand out new routes or destinations",
    "closingLaneReroute": "the length of a closed lane, which is blocked at one point",
    "preference": "routing preferences",
    "restriction": "speed limits by vehicle class",
    "neigh": "overtaking on the opposite lane",
    "stopOffset": "stop lines that are set back (stopOffset)",
    "conflict": "conflicts that a connection sets by hand",
    "space": "the capacity of parking areas",
}

# What the note calls an attribute, where its name does not say enough.
LABELS = {
    ("tlLogic", "type"): "self-organising programmes: `plan` runs them at fixed durations",
    ("phase", "earlyTarget"): "a programme's own switching conditions",
    ("phase", "finalTarget"): "a programme's own switching conditions",
    ("wautJunction", "procedure"): "gradual changes of programme, which are made at once",
    ("junction", "type"): "rail signals",
    ("parkingArea", "roadsideCapacity"): "the capacity of parking areas",
    ("vehicle", "depart"): "vehicles that wait for a passenger or a train, which are left out",
    ("trip", "depart"): "vehicles that wait for a passenger or a train, which are left out",
}

_VEHICLE = Attributes(
    """id type route from to via fromTaz toTaz fromJunction toJunction viaJunctions departLane
    departPos departSpeed departEdge arrivalPos arrivalEdge speedFactor personNumber""",
    "color line containerNumber parkingBadges arrival routeLength",
    """arrivalLane=current arrivalSpeed=current departPosLat=center arrivalPosLat=default
    insertionChecks=all reroute=false viaXY viaLonLat fromXY toXY fromLonLat
    toLonLat""",
    """depart=triggered|containerTriggered|split departSpeed=random departEdge=random
    arrivalEdge=random arrivalPos=center""",
)
_SINGLE = _VEHICLE._replace(simulated=f"{_VEHICLE.simulated} depart")
_TYPE = Attributes(
    """id refId vClass probability scale length width minGap maxSpeed desiredMaxSpeed speedFactor
    speedDev accel decel sigma tau""",
    """color guiShape imgFile osgFile height mass emissionClass personCapacity containerCapacity
    boardingDuration boardingFactor loadingDuration parkingBadges collisionMinGapFactor
    maneuverAngleTimes timeToTeleport timeToTeleportBidi""",
    """carFollowModel=Krauss|IDM laneChangeModel=LC2013|default actionStepLength=0|1 delta=4
    emergencyDecel=9 apparentDecel impatience=0|off startupDelay=0 sigmaStep=1 stepping=0.25
    latAlignment=center minGapLat=0.6 maxSpeedLat=1 speedFactorPremature=-1
    lcStrategic=1 lcCooperative=1 lcSpeedGain=1 lcKeepRight=1 lcAssertive=1 lcOvertakeRight=0
    lcOpposite=1 lcSublane=1 lcPushy=0 lcImpatience=0 lcSigma=0 lcLookaheadLeft=2 lc*
    jmCrossingGap=10 jmIgnoreKeepClearTime=-1 jmDriveAfterRedTime=-1 jmDriveAfterYellowTime=0
    jmIgnoreFoeProb=0 jmIgnoreFoeSpeed=0 jmIgnoreJunctionFoeProb=0 jmTimegapMinor=1
    jmStoplineGap=1 jm* Mbegin Mflatness adaptFactor adaptTime apProb applyDriverState c1 cc*
    collisionAvoidance* constSpacing curveIntegration curveResistance desAccelProfile epsilonacc
    estimation flatbed* gapClosingControl* gapControl* hasDriverState jerkmax k kp lambda
    lanesCount massFactor maxAccelProfile maxPower maxTraction maxvehpreview omegaN phi ploeg*
    resCoef_* resistanceTable roeckl_* security sigmaerror sigmagap sigmaleader speedControl*
    speedTable tPersDrive tPersEstimate taccmax tauCACCToACC tauEngine tauLast tmp* tpreview
    tractionTable trainType treaction vehdynamics xi""",
)
_PLACE = Attributes(
    "id lane startPos endPos friendlyPos",
    """name lines color angle personCapacity containerCapacity parkingLength power totalPower
    efficiency chargeDelay chargeInTransit chargeType parkingArea waitingTime""",
)
_PERSON = Attributes(
    "id type departPos", "color arrival arrivalPos", "speedFactor departPosLat modes vTypes"
)
_STAGE = Attributes(
    """edges route from to busStop trainStop containerStop chargingStation parkingArea arrivalPos
    speed""",
    "group lines waitingTime exitTimes routeLength started ended cost* departLane departPosLat",
    """modes vTypes duration departPos walkFactor fromTaz toTaz fromJunction toJunction fromXY toXY
    fromLonLat toLonLat via viaXY viaLonLat viaJunctions""",
)
ROOTS = ("routes", "route-alternatives", "additional", "rerouterValue")

# Elements that are simulated. In a net, much is only a record of how netconvert came by the
# lanes and the right of way, and has no effect of its own.
SIMULATED = {
    **dict.fromkeys(ROOTS, Attributes()),
    "net": Attributes(
        "lefthand",
        """version avoidOverlap checkLaneFoesAll checkLaneFoesRoundabout spreadType walkingareas
        internalJunctionsVehicleWidth junctionCornerDetail junctionHigherSpeed junctionLinkDetail
        junctionsEndpointShape junctionsMinimalShape limitTurnSpeed rectangularLaneCut
        tlsIgnoreInternalJunctionJam""",
    ),
    "type": Attributes(no_effect="*"),
    "edge": Attributes(
        "id from to function",
        "name type routingType priority length shape spreadType distance crossingEdges",
        "bidi",
    ),
    "lane": Attributes(
        "id speed length width shape allow disallow",
        "index type customShape outlineShape endOffset friction prefer",
        "acceleration=false changeLeft=all changeRight=all",
    ),
    "junction": Attributes(
        "id type x y incLanes intLanes",
        "name z shape customShape radius fringe rightOfWay roundabout",
        noted_values="type=rail_signal",
    ),
    "request": Attributes("index response foes cont"),
    "connection": Attributes(
        "from to fromLane toLane via state tl linkIndex linkIndex2 keepClear visibility allow "
        "disallow",
        "dir type pass uncontrolled contPos indirect length speed shape",
        "changeLeft=all changeRight=all",
    ),
    "roundabout": Attributes("edges", "nodes"),
    "tlLogic": Attributes(
        "id programID offset", "nodes pos", "type=static|off|actuated|delay_based|NEMA"
    ),
    "phase": Attributes(
        "duration state name next minDur maxDur earliestEnd latestEnd vehext yellow red",
        noted="earlyTarget finalTarget",
    ),
    "WAUT": Attributes("id refTime startProg period"),
    "wautSwitch": Attributes("time to"),
    "wautJunction": Attributes("wautID junctionID", "synchron", "procedure"),
    **dict.fromkeys(  # they act only where a programme names them
        ("e1Detector", "inductionLoop", "e2Detector", "laneAreaDetector"),
        Attributes("id lane lanes pos endPos length", "*"),
    ),
    "taz": Attributes("id edges", "name shape center color fill"),
    "tazSource": Attributes("id", "weight"),  # only od2trips reads the weights
    "tazSink": Attributes("id", "weight"),
    "param": Attributes(no_effect="key value"),  # but see PARAMETERS
    "include": Attributes("href"),
    "interval": Attributes("begin end"),
    "vType": _TYPE,
    "carFollowing-*": _TYPE,  # the reader passes its model on to the vType, where it is noted
    "vTypeDistribution": Attributes("id vTypes probabilities", noted="deterministic=-1"),
    "routeDistribution": Attributes("id routes probabilities", "last"),
    "route": Attributes(
        "id refId edges probability repeat cycleTime",
        "color cost savings exitTimes reason routeLength replacedAtTime replacedOn*",
    ),
    "vehicle": _SINGLE,
    "trip": _SINGLE,
    "flow": _VEHICLE._replace(
        simulated=f"{_VEHICLE.simulated} begin end number period perHour vehsPerHour probability",
        no_effect=f"{_VEHICLE.no_effect} speed",
    ),
    "person": _PERSON._replace(
        simulated=f"{_PERSON.simulated} depart", noted_values="depart=triggered"
    ),
    "personFlow": _PERSON._replace(
        simulated=f"{_PERSON.simulated} begin end number period perHour personsPerHour "
        "vehsPerHour probability"
    ),
    "walk": _STAGE,
    "personTrip": _STAGE,
    "stop": Attributes(
        """lane edge busStop trainStop containerStop chargingStation parkingArea startPos endPos
        friendlyPos duration until parking""",
        """actType line tripId arrival actualArrival depart started ended permitted extension
        priorEdges priorEdgesLength priority""",
        """triggered=false containerTriggered=false expected expectedContainers speed=0 index=end
        onDemand=false collision=false posLat=0 jump=-1 jumpUntil=-1 split join lon lat""",
    ),
    **dict.fromkeys(("busStop", "trainStop", "containerStop", "chargingStation"), _PLACE),
    "parkingArea": Attributes(
        f"{_PLACE.simulated} onRoad",
        "name lines angle width length lefthand",
        "roadsideCapacity acceptedBadges reservable=false departPos",
    ),
    "variableSpeedSign": Attributes("id lanes file", "name pos", "vTypes"),
    "step": Attributes("time speed"),
    "rerouter": Attributes(
        "id edges file probability off",
        "name pos visible",
        "vTypes timeThreshold=0 optional=false radius",
    ),
    "closingReroute": Attributes("id allow disallow", noted="until=-1"),
}

_OBSERVING = "emissions btreceiver btsender ssm fcd tripinfo vehroute battery elechybrid example"
_ACTING = "rerouting stationfinder toc driverstate bluelight taxi glosa friction".split()
_OBSERVERS = " ".join(f"*device.{name}.* has.{name}.device" for name in _OBSERVING.split())

# The keys of <param>. Any other is the user's own data.
PARAMETERS = Attributes(
    no_effect=_OBSERVERS,
    noted="""has.*.device=false device.* junctionModel.* carFollowModel.* laneChangeModel.*
    time-gap=15 space-gap=-1 opening-delay=3 opening-time=3 yellow-time=5
    linkMinDur:* linkMaxDur:* crossPhaseSwitching:* vTypes""",
)

# A run has its own seed, and its own model of walking. The settings of a device, of rerouting and
# of the mesoscopic model do nothing unless that is switched on, which is noted.
OPTIONS = Attributes(
    """net-file route-files additional-files begin end scale junction-taz ignore-route-errors
    tls.all-off default.departlane default.departspeed default.speeddev
    tls.actuated.jam-threshold tls.actuated.detector-length tls.delay_based.detector-range""",
    f"""{_OBSERVERS} *-output *-output.* output-* output.* netstate-dump* save-* write-*
    precision* human-readable-time configuration-file threads route-steps scale-suffix
    keep-after-arrival waiting-time-memory emergencydecel.warning-threshold slope-centered
    verbose print-options help version xml-validation* no-warnings aggregate-warnings log log.*
    message-log error-log language duration-log.* no-step-log step-log.* emissions.* phemlight-*
    remote-port num-clients random seed thread-rngs gui-* quit-on-end game game.* start delay
    breakpoints edgedata-files alternative-net-file selection-file demo disable-textures
    registry-viewport window-* tracker-interval routing-algorithm astar.* weight-attribute
    load-state.* mapmatch.* overhead-wire.* tls.actuated.* tls.delay_based.* railsignal*
    railway.* meso-* pedestrian.* persontrip.* ride.* person-device.* max-num-persons
    time-to-teleport.ride time-to-teleport.highways.min-speed time-to-teleport.remove*
    max-num-teleports collision.* intermodal-collision.* ignore-accidents device.*
    step-method.ballistic""",
    """load-state max-depart-delay=-1 step-length=1|0.5 mesosim=false
    time-to-teleport=300|-1|0 time-to-teleport.highways=0|-1 time-to-teleport.disconnected=-1
    time-to-teleport.bidi=-1 time-to-teleport.railsignal-deadlock=-1 time-to-impatience=180
    ignore-junction-blocker=-1|30 no-internal-links=false lateral-resolution=-1 max-num-vehicles=-1
    extrapolate-departpos=false startup-wait-threshold=2 sloppy-insert=false eager-insert=false
    emergency-insert=false insertion-checks=all random-depart-offset=0 lanechange.duration=0
    lanechange.overtake-right=false tls.yellow.min-decel=3|4.5 default.action-step-length=0
    default.carfollowmodel=Krauss|IDM default.emergencydecel=default parking.maneuver=false
    use-stop-ended=false use-stop-started=false ignore.routeelements=false
    ignore.additionalelements=false weight-files replay-rerouting=false weights.random-factor=1
    weights.random-factor.dynamic=false weights.minor-penalty=1.5 weights.tls-penalty=0
    weights.priority-factor=0 weights.separate-turns=0 weights.turnaround-penalty=5
    weights.reversal-penalty=60 device.rerouting.period=0 device.rerouting.with-taz=false
    device.fcd-replay.files """
    + " ".join(f"device.{name}.probability=-1|0 device.{name}.explicit" for name in _ACTING),
)
SYNONYMS = {
    "net-file": "n net",
    "route-files": "r routes",
    "additional-files": "a additional",
    "begin": "b",
    "end": "e",
    "weight-files": "w weights",
    "default.carfollowmodel": "carfollow.model",
    "device.rerouting.period": "device.routing.period",
    "device.rerouting.with-taz": "device.routing.with-taz with-taz",
    **{f"device.{name}.explicit": f"device.{name}.knownveh" for name in _ACTING},
    "device.fcd-replay.files": "device.fcd-replay.file",
    "summary-output": "summary",
    "tripinfo-output": "tripinfo",
    "vehroute-output": "vehroutes",
    "netstate-dump": "ndump netstate",
    "no-warnings": "W suppress-warnings",
    "log": "l log-file",
    "duration-log.disable": "no-duration-log",
    "seed": "srand",
    "random": "abs-rand",
    "verbose": "v",
}
