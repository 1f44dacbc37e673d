<?xml version="1.0" encoding="UTF-8"?>

<net version="1.20" junctionCornerDetail="5" lefthand="true" limitTurnSpeed="5.50">

    <location netOffset="150.00,150.00" convBoundary="0.00,-0.00,360.00,300.00" origBoundary="-150.00,-150.00,210.00,150.00" projParameter="!"/>

    <edge id=":A_0" function="internal">
        <lane id=":A_0_0" index="0" speed="13.89" length="14.40" shape="157.20,148.40 142.80,148.40"/>
    </edge>
    <edge id=":A_1" function="internal">
        <lane id=":A_1_0" index="0" speed="8.42" length="3.91" shape="157.20,148.40 153.35,149.07"/>
    </edge>
    <edge id=":A_6" function="internal">
        <lane id=":A_6_0" index="0" speed="8.42" length="11.93" shape="153.35,149.07 150.60,151.10 148.95,154.48 148.40,159.20"/>
    </edge>
    <edge id=":A_2" function="internal">
        <lane id=":A_2_0" index="0" speed="7.02" length="10.69" shape="151.60,159.20 151.95,155.87 153.00,153.50 154.75,152.07 157.20,151.60"/>
    </edge>
    <edge id=":A_3" function="internal">
        <lane id=":A_3_0" index="0" speed="8.42" length="15.84" shape="151.60,159.20 151.05,154.47 149.40,151.10 146.65,149.08 142.80,148.40"/>
    </edge>
    <edge id=":A_4" function="internal">
        <lane id=":A_4_0" index="0" disallow="pedestrian" speed="7.02" length="10.69" shape="142.80,151.60 145.25,152.07 147.00,153.50 148.05,155.88 148.40,159.20"/>
    </edge>
    <edge id=":A_5" function="internal">
        <lane id=":A_5_0" index="0" disallow="pedestrian" speed="13.89" length="14.40" shape="142.80,151.60 157.20,151.60"/>
    </edge>
    <edge id=":B_0" function="internal">
        <lane id=":B_0_0" index="0" speed="6.51" length="9.03" shape="208.40,142.80 208.05,145.25 207.00,147.00 205.25,148.05 202.80,148.40"/>
    </edge>
    <edge id=":B_1" function="internal">
        <lane id=":B_1_0" index="0" speed="8.00" length="14.19" shape="208.40,142.80 208.95,146.65 210.60,149.40 213.35,151.05 217.20,151.60"/>
    </edge>
    <edge id=":B_2" function="internal">
        <lane id=":B_2_0" index="0" speed="6.51" length="9.03" shape="217.20,148.40 214.75,148.05 213.00,147.00 211.95,145.25 211.60,142.80"/>
    </edge>
    <edge id=":B_3" function="internal">
        <lane id=":B_3_0" index="0" speed="13.89" length="14.40" shape="217.20,148.40 202.80,148.40"/>
    </edge>
    <edge id=":B_4" function="internal">
        <lane id=":B_4_0" index="0" speed="13.89" length="14.40" shape="202.80,151.60 217.20,151.60"/>
    </edge>
    <edge id=":B_5" function="internal">
        <lane id=":B_5_0" index="0" speed="8.00" length="4.07" shape="202.80,151.60 206.65,151.05 206.80,150.96"/>
    </edge>
    <edge id=":B_6" function="internal">
        <lane id=":B_6_0" index="0" speed="8.00" length="10.13" shape="206.80,150.96 209.40,149.40 211.05,146.65 211.60,142.80"/>
    </edge>

    <edge id="AB" from="A" to="B" priority="2">
        <lane id="AB_0" index="0" speed="13.89" length="45.60" shape="157.20,151.60 202.80,151.60"/>
    </edge>
    <edge id="AN" from="A" to="N" priority="1">
        <lane id="AN_0" index="0" speed="13.89" length="140.80" shape="148.40,159.20 148.40,300.00"/>
    </edge>
    <edge id="AW" from="A" to="W" priority="2">
        <lane id="AW_0" index="0" speed="13.89" length="142.80" shape="142.80,148.40 0.00,148.40"/>
    </edge>
    <edge id="BA" from="B" to="A" priority="2">
        <lane id="BA_0" index="0" speed="13.89" length="45.60" shape="202.80,148.40 157.20,148.40"/>
    </edge>
    <edge id="BE" from="B" to="E" priority="2">
        <lane id="BE_0" index="0" speed="13.89" length="142.80" shape="217.20,151.60 360.00,151.60"/>
    </edge>
    <edge id="BS" from="B" to="S" priority="1">
        <lane id="BS_0" index="0" speed="13.89" length="142.80" shape="211.60,142.80 211.60,0.00"/>
    </edge>
    <edge id="EB" from="E" to="B" priority="2">
        <lane id="EB_0" index="0" speed="13.89" length="142.80" shape="360.00,148.40 217.20,148.40"/>
    </edge>
    <edge id="NA" from="N" to="A" priority="1">
        <lane id="NA_0" index="0" speed="13.89" length="140.80" shape="151.60,300.00 151.60,159.20"/>
    </edge>
    <edge id="SB" from="S" to="B" priority="1">
        <lane id="SB_0" index="0" speed="13.89" length="142.80" shape="208.40,0.00 208.40,142.80"/>
    </edge>
    <edge id="WA" from="W" to="A" priority="2">
        <lane id="WA_0" index="0" allow="pedestrian" speed="13.89" length="142.80" width="2.00" shape="0.00,154.20 142.80,154.20"/>
        <lane id="WA_1" index="1" disallow="pedestrian" speed="13.89" length="142.80" shape="0.00,151.60 142.80,151.60"/>
    </edge>

    <tlLogic id="both" type="static" programID="0" offset="0">
        <phase duration="27" state="GgrrGGrrGGGg"/>
        <phase duration="3"  state="GgrryyrrGyyy"/>
        <phase duration="27" state="GGrrrrGGGrrr"/>
        <phase duration="3"  state="yyrrrryyyrrr"/>
        <phase duration="27" state="rrGGGrrrrrGG"/>
        <phase duration="3"  state="rryyGrrrrrGy"/>
    </tlLogic>

    <junction id="A" type="traffic_light" x="150.00" y="150.00" incLanes="BA_0 NA_0 WA_0 WA_1" intLanes=":A_0_0 :A_6_0 :A_2_0 :A_3_0 :A_4_0 :A_5_0" shape="157.20,146.80 157.20,153.20 154.98,153.87 154.20,154.70 153.64,155.87 153.31,157.37 153.20,159.20 146.80,159.20 146.36,156.98 145.80,156.20 145.02,155.64 144.02,155.31 142.80,155.20 142.80,146.80">
        <request index="0" response="000000" foes="001000" cont="0"/>
        <request index="1" response="110000" foes="111000" cont="1"/>
        <request index="2" response="100000" foes="100000" cont="0"/>
        <request index="3" response="100011" foes="100011" cont="0"/>
        <request index="4" response="000000" foes="000010" cont="0"/>
        <request index="5" response="000000" foes="001110" cont="0"/>
    </junction>
    <junction id="B" type="traffic_light" x="210.00" y="150.00" incLanes="SB_0 EB_0 AB_0" intLanes=":B_0_0 :B_1_0 :B_2_0 :B_3_0 :B_4_0 :B_6_0" shape="206.80,142.80 213.20,142.80 213.64,145.02 214.20,145.80 214.98,146.36 215.98,146.69 217.20,146.80 217.20,153.20 202.80,153.20 202.80,146.80 205.02,146.36 205.80,145.80 206.36,145.02 206.69,144.02">
        <request index="0" response="001000" foes="001000" cont="0"/>
        <request index="1" response="111000" foes="111000" cont="0"/>
        <request index="2" response="000000" foes="100000" cont="0"/>
        <request index="3" response="000000" foes="100011" cont="0"/>
        <request index="4" response="000000" foes="000010" cont="0"/>
        <request index="5" response="001100" foes="001110" cont="1"/>
    </junction>
    <junction id="E" type="dead_end" x="360.00" y="150.00" incLanes="BE_0" intLanes="" shape="360.00,150.00 360.00,153.20 360.00,150.00"/>
    <junction id="N" type="dead_end" x="150.00" y="300.00" incLanes="AN_0" intLanes="" shape="150.00,300.00 146.80,300.00 150.00,300.00"/>
    <junction id="S" type="dead_end" x="210.00" y="-0.00" incLanes="BS_0" intLanes="" shape="210.00,0.00 213.20,0.00 210.00,0.00"/>
    <junction id="W" type="dead_end" x="0.00" y="150.00" incLanes="AW_0" intLanes="" shape="0.00,150.00 0.00,146.80 0.00,150.00"/>

    <junction id=":A_6_0" type="internal" x="153.35" y="149.07" incLanes=":A_1_0 WA_1" intLanes=":A_3_0 :A_4_0 :A_5_0"/>
    <junction id=":B_6_0" type="internal" x="206.80" y="150.96" incLanes=":B_5_0 EB_0" intLanes=":B_1_0 :B_2_0 :B_3_0"/>

    <connection from="AB" to="BE" fromLane="0" toLane="0" via=":B_4_0" tl="both" linkIndex="10" dir="s" state="O"/>
    <connection from="AB" to="BS" fromLane="0" toLane="0" via=":B_5_0" tl="both" linkIndex="11" dir="r" state="o"/>
    <connection from="BA" to="AW" fromLane="0" toLane="0" via=":A_0_0" tl="both" linkIndex="0" dir="s" state="O"/>
    <connection from="BA" to="AN" fromLane="0" toLane="0" via=":A_1_0" tl="both" linkIndex="1" dir="r" state="o"/>
    <connection from="EB" to="BS" fromLane="0" toLane="0" via=":B_2_0" tl="both" linkIndex="8" dir="l" state="O"/>
    <connection from="EB" to="BA" fromLane="0" toLane="0" via=":B_3_0" tl="both" linkIndex="9" dir="s" state="O"/>
    <connection from="NA" to="AB" fromLane="0" toLane="0" via=":A_2_0" tl="both" linkIndex="2" dir="l" state="o"/>
    <connection from="NA" to="AW" fromLane="0" toLane="0" via=":A_3_0" tl="both" linkIndex="3" dir="r" state="o"/>
    <connection from="SB" to="BA" fromLane="0" toLane="0" via=":B_0_0" tl="both" linkIndex="6" dir="l" state="o"/>
    <connection from="SB" to="BE" fromLane="0" toLane="0" via=":B_1_0" tl="both" linkIndex="7" dir="r" state="o"/>
    <connection from="WA" to="AN" fromLane="1" toLane="0" via=":A_4_0" tl="both" linkIndex="4" dir="l" state="O"/>
    <connection from="WA" to="AB" fromLane="1" toLane="0" via=":A_5_0" tl="both" linkIndex="5" dir="s" state="O"/>

    <connection from=":A_0" to="AW" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":A_1" to="AN" fromLane="0" toLane="0" via=":A_6_0" dir="r" state="m"/>
    <connection from=":A_6" to="AN" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":A_2" to="AB" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":A_3" to="AW" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":A_4" to="AN" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":A_5" to="AB" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":B_0" to="BA" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":B_1" to="BE" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":B_2" to="BS" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":B_3" to="BA" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":B_4" to="BE" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":B_5" to="BS" fromLane="0" toLane="0" via=":B_6_0" dir="r" state="m"/>
    <connection from=":B_6" to="BS" fromLane="0" toLane="0" dir="r" state="M"/>

</net>
