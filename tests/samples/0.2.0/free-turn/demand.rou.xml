<routes>
    <flow id="east" from="WA" to="BE" begin="0" end="600" probability="0.12"/>
    <flow id="west" from="EB" to="AW" begin="0" end="600" probability="0.12"/>
    <flow id="north" from="NA" to="AW" begin="0" end="600" probability="0.05"/>
    <flow id="south" from="SB" to="BE" begin="0" end="600" probability="0.05"/>
</routes>
