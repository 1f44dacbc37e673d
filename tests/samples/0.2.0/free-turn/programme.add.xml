<additional>
    <!-- The right turn from BA to AN is always green. -->
    <tlLogic id="both" type="static" programID="free-turn">
        <phase duration="30" state="rrGGGgGgrrGG"/>
        <phase duration="3" state="rrGyyyyyrryy"/>
        <phase duration="4" state="rrGrrrrrrrrr"/>
        <phase duration="20" state="GGGrrrrrGGrr"/>
        <phase duration="3" state="yyGrrrrryyrr"/>
        <phase duration="4" state="rrGrrrrrrrrr"/>
    </tlLogic>
</additional>
